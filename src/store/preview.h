#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/model_file.h"
#include "store/resolve.h"

namespace candor::store {

struct OfferedModel {
  std::string name;  // OWNER/REPO:TAG
  std::uint64_t size_bytes = 0;
};

// A model to plan with, which need not be on this machine.
struct Preview {
  std::string name;
  std::shared_ptr<void> headers;      // Keeps the temporary files that `file` may map.
  std::optional<ModelFile> file;      // Always set. Unless the model is ready to run, its weights read as zeros.
  std::vector<OfferedModel> offered;  // All that Candor could run or make of what was named; the smallest first.
};

// Downloads no more than headers and settings, and stores nothing.
Preview preview(const ModelRequest& request, const Observer& observer = {});

}  // namespace candor::store
