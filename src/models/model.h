#pragma once

#include <cstdint>
#include <span>

#include "formats/metadata.h"
#include "plan/plan.h"

namespace candor {

class ModelFile;

struct Model {
  Plan plan;  // Its one output is the logits.
  std::uint32_t context_ceiling = 0;
  std::uint32_t vocabulary_size = 0;
};

// Records the model's plan, checking its architecture and every tensor's shape. It reads no matrix, so it takes
// milliseconds. The tensors outlive the result.
Model build_model(const Metadata& metadata, std::span<const Tensor> tensors);
// The same, with errors that name the file.
Model build_model(const ModelFile& file);

}  // namespace candor
