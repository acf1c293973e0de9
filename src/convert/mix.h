#pragma once

#include <cstdint>

#include "convert/quantization.h"
#include "formats/metadata.h"
#include "quant/tensor.h"

namespace candor::conversion {

// The weight type of each tensor under a quantization. The choices are llama-quantize's, since people expect a name
// such as Q4_K_M to mean one size and quality whoever made the file.
class Mix {
 public:
  Mix(const Quantization& quantization, const Metadata& metadata, bool has_output_matrix);

  // Whatever the length of the tensor's rows.
  WeightType preferred_type(const Tensor& tensor) const;
  // The preferred type, or the next more precise one whose blocks fit the rows.
  WeightType type(const Tensor& tensor) const;

 private:
  bool is_sensitive_layer(const Tensor& tensor) const;

  WeightType usual_;
  bool has_output_matrix_;
  std::uint64_t layers_;
  bool is_70b_;
};

}  // namespace candor::conversion
