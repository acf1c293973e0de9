#include "convert/mix.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <string>

namespace candor::conversion {
namespace {

bool is_matrix(const Tensor& tensor) {
  // These are small, and an error in them does more harm.
  constexpr std::array exact = {"_norm.weight", "ffn_gate_inp.weight", "ssm_conv1d.weight", "position_embd.weight",
                                "token_types.weight"};
  return tensor.rows() > 1 && tensor.name.ends_with(".weight") &&
         std::none_of(exact.begin(), exact.end(), [&](const char* ending) { return tensor.name.ends_with(ending); });
}

bool makes_values(const Tensor& tensor) {
  return tensor.name.ends_with(".attn_v.weight") || tensor.name.ends_with(".attn_qkv.weight");
}

std::uint64_t layer_of(const Tensor& tensor) {
  constexpr std::string_view prefix = "blk.";
  std::uint64_t layer = 0;
  if (tensor.name.starts_with(prefix))
    std::from_chars(tensor.name.data() + prefix.size(), tensor.name.data() + tensor.name.size(), layer);
  return layer;
}

// The first and last eighth, and every third one between them.
bool is_sensitive(std::uint64_t index, std::uint64_t count) {
  return index < count / 8 || index >= 7 * count / 8 || (index - count / 8) % 3 == 2;
}

bool fits(WeightType type, const Tensor& tensor) { return tensor.columns() % traits(type).block_weights == 0; }

// A type with blocks of 32 that is at least as precise.
WeightType with_small_blocks(WeightType type) {
  if (type == WeightType::q4_k) return WeightType::q5_0;
  if (type == WeightType::q5_k) return WeightType::q5_1;
  return type == WeightType::q6_k ? WeightType::q8_0 : type;
}

}  // namespace

Mix::Mix(const Quantization& quantization, const Metadata& metadata, std::span<const Tensor> tensors)
    : usual_(quantization.type) {
  const std::string architecture(metadata.string("general.architecture"));
  layers_ = metadata.count(architecture + ".block_count");
  has_eight_experts_ = metadata.find_count(architecture + ".expert_count") == 8U;
  if (layers_ == 80 && architecture == "llama") {
    const auto kv_heads = metadata.find_count("llama.attention.head_count_kv");
    is_70b_ = kv_heads && kv_heads != metadata.find_count("llama.attention.head_count");
  } else {
    is_70b_ = layers_ == 80 && architecture == "qwen2";
  }
  for (const Tensor& tensor : tensors) {
    has_output_matrix_ |= tensor.name == "output.weight";
    if (makes_values(tensor)) value_layers_.push_back(layer_of(tensor));
  }
  std::sort(value_layers_.begin(), value_layers_.end());
}

// In Q4_K_M and Q5_K_M. Layers without such a matrix are not counted.
WeightType Mix::value_type(const Tensor& tensor) const {
  const auto place = std::lower_bound(value_layers_.begin(), value_layers_.end(), layer_of(tensor));
  if (is_sensitive(place - value_layers_.begin(), value_layers_.size())) return WeightType::q6_k;
  // There the value matrices are so small a share that another bit costs nearly nothing.
  return is_70b_ ? WeightType::q5_k : usual_;
}

WeightType Mix::preferred_type(const Tensor& tensor) const {
  const std::string_view name = tensor.name;
  if (!is_matrix(tensor)) return WeightType::f32;
  if (!traits(usual_).quantized()) return usual_;
  if (name == "per_layer_model_proj.weight") return tensor.type;
  if (usual_ == WeightType::q8_0) return usual_;
  if (has_output_matrix_ ? name == "output.weight" : name.ends_with("token_embd.weight")) return WeightType::q6_k;
  // Beside Mixtral's experts, attention is small.
  if (has_eight_experts_ && (makes_values(tensor) || name.ends_with(".attn_k.weight"))) return WeightType::q8_0;
  if (usual_ != WeightType::q4_k && usual_ != WeightType::q5_k) return usual_;

  if (has_eight_experts_ && name.ends_with(".attn_output.weight")) return WeightType::q5_k;
  if (makes_values(tensor)) return value_type(tensor);
  const bool is_down = name.find(".ffn_down") != std::string_view::npos;
  return is_down && is_sensitive(layer_of(tensor), layers_) ? WeightType::q6_k : usual_;
}

WeightType Mix::type(const Tensor& tensor) const {
  const WeightType preferred = preferred_type(tensor);
  if (fits(preferred, tensor)) return preferred;
  return fits(with_small_blocks(preferred), tensor) ? with_small_blocks(preferred) : WeightType::f16;
}

}  // namespace candor::conversion
