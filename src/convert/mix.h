#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "convert/quantization.h"
#include "formats/metadata.h"
#include "quant/tensor.h"

namespace candor::conversion {

// The weight type of each tensor under a quantization. The choices are llama-quantize's, since people expect a name
// such as Q4_K_M to mean one size and quality whoever made the file.
class Mix {
 public:
  Mix(const Quantization& quantization, const Metadata& metadata, std::span<const Tensor> tensors);

  // Whatever the length of the tensor's rows.
  WeightType preferred_type(const Tensor& tensor) const;
  // The preferred type, or the next more precise one whose blocks fit the rows.
  WeightType type(const Tensor& tensor) const;

 private:
  WeightType value_type(const Tensor& tensor) const;

  WeightType usual_;
  std::uint64_t layers_;
  bool has_output_matrix_ = false;
  bool is_70b_ = false;
  bool has_eight_experts_;
  std::vector<std::uint64_t> value_layers_;  // Those that have a matrix for values, in order.
};

}  // namespace candor::conversion
