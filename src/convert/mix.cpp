#include "convert/mix.h"

#include <charconv>
#include <string>

namespace candor::conversion {
namespace {

bool is_matrix(const Tensor& tensor) {
  return tensor.rows() > 1 && tensor.name.ends_with(".weight") && !tensor.name.ends_with("_norm.weight") &&
         !tensor.name.ends_with("ffn_gate_inp.weight");
}

bool fits(WeightType type, const Tensor& tensor) { return tensor.columns() % traits(type).block_weights == 0; }

// A type with blocks of 32 that is at least as precise.
WeightType with_small_blocks(WeightType type) {
  if (type == WeightType::q4_k) return WeightType::q5_0;
  if (type == WeightType::q5_k) return WeightType::q5_1;
  return type == WeightType::q6_k ? WeightType::q8_0 : type;
}

}  // namespace

Mix::Mix(const Quantization& quantization, const Metadata& metadata, bool has_output_matrix)
    : usual_(quantization.type), has_output_matrix_(has_output_matrix) {
  const std::string architecture(metadata.string("general.architecture"));
  layers_ = metadata.count(architecture + ".block_count");
  const auto kv_heads = metadata.find_count(architecture + ".attention.head_count_kv");
  const bool grouped = kv_heads && kv_heads != metadata.find_count(architecture + ".attention.head_count");
  is_70b_ = layers_ == 80 && (architecture == "qwen2" || (architecture == "llama" && grouped));
}

// The first and last eighth of the layers, and every third one between them.
bool Mix::is_sensitive_layer(const Tensor& tensor) const {
  constexpr std::string_view prefix = "blk.";
  if (!tensor.name.starts_with(prefix)) return false;
  std::uint64_t layer = 0;
  std::from_chars(tensor.name.data() + prefix.size(), tensor.name.data() + tensor.name.size(), layer);
  return layer < layers_ / 8 || layer >= 7 * layers_ / 8 || (layer - layers_ / 8) % 3 == 2;
}

WeightType Mix::preferred_type(const Tensor& tensor) const {
  if (!is_matrix(tensor)) return WeightType::f32;
  if (!traits(usual_).quantized() || usual_ == WeightType::q8_0) return usual_;
  if (tensor.name == (has_output_matrix_ ? "output.weight" : "token_embd.weight")) return WeightType::q6_k;
  if (usual_ == WeightType::q4_0) return usual_;

  const bool is_value = tensor.name.ends_with(".attn_v.weight");
  if ((is_value || tensor.name.ends_with(".ffn_down.weight")) && is_sensitive_layer(tensor)) return WeightType::q6_k;
  // There the value matrices are so small a share that another bit costs nearly nothing.
  if (is_value && is_70b_ && usual_ == WeightType::q4_k) return WeightType::q5_k;
  return usual_;
}

WeightType Mix::type(const Tensor& tensor) const {
  const WeightType preferred = preferred_type(tensor);
  if (fits(preferred, tensor)) return preferred;
  return fits(with_small_blocks(preferred), tensor) ? with_small_blocks(preferred) : WeightType::f16;
}

}  // namespace candor::conversion
