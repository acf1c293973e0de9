#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/file_lock.h"
#include "device/device.h"

namespace candor::verify {

struct Rejection {
  Variant variant;
  std::string reason;  // What follows "because".
};

// What is known of one GPU under one driver, kernel, firmware and build. It lives in the cache folder, and belongs to
// one process at a time, so a list of variants on trial that is found there was left by a process that died.
class Verdict {
 public:
  // `setting` names all that a verdict depends on.
  explicit Verdict(const std::string& setting);

  // A failure only costs time at the next load, so it is a notice.
  void save() const;
  std::vector<Variant> excluded() const;

  std::vector<Rejection> rejections;
  std::vector<Variant> on_trial;
  std::set<std::string> passed;  // Hashes of kernel_signature().

 private:
  std::filesystem::path path_;
  std::optional<FileLock> lock_;
};

std::string hash_text(std::string_view text);

}  // namespace candor::verify
