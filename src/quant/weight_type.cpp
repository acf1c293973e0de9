#include "quant/weight_type.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/strings.h"
#include "quant/blocks.h"

namespace candor {
namespace {

constexpr std::array all_traits = {
    WeightTraits{WeightType::f32, "F32", 1, 4},
    WeightTraits{WeightType::f16, "F16", 1, 2},
    WeightTraits{WeightType::bf16, "BF16", 1, 2},
    WeightTraits{WeightType::q4_0, "Q4_0", 32, sizeof(blocks::Q4_0)},
    WeightTraits{WeightType::q4_1, "Q4_1", 32, sizeof(blocks::Q4_1)},
    WeightTraits{WeightType::q5_0, "Q5_0", 32, sizeof(blocks::Q5_0)},
    WeightTraits{WeightType::q5_1, "Q5_1", 32, sizeof(blocks::Q5_1)},
    WeightTraits{WeightType::q8_0, "Q8_0", 32, sizeof(blocks::Q8_0)},
    WeightTraits{WeightType::q2_k, "Q2_K", 256, sizeof(blocks::Q2_K)},
    WeightTraits{WeightType::q3_k, "Q3_K", 256, sizeof(blocks::Q3_K), offsetof(blocks::Q3_K, scale)},
    WeightTraits{WeightType::q4_k, "Q4_K", 256, sizeof(blocks::Q4_K)},
    WeightTraits{WeightType::q5_k, "Q5_K", 256, sizeof(blocks::Q5_K)},
    WeightTraits{WeightType::q6_k, "Q6_K", 256, sizeof(blocks::Q6_K), offsetof(blocks::Q6_K, scale)},
    WeightTraits{WeightType::iq4_nl, "IQ4_NL", 32, sizeof(blocks::IQ4_NL)},
    WeightTraits{WeightType::iq4_xs, "IQ4_XS", 256, sizeof(blocks::IQ4_XS)},
    WeightTraits{WeightType::iq3_s, "IQ3_S", 256, sizeof(blocks::IQ3_S)},
    WeightTraits{WeightType::iq3_xxs, "IQ3_XXS", 256, sizeof(blocks::IQ3_XXS)},
    WeightTraits{WeightType::iq2_s, "IQ2_S", 256, sizeof(blocks::IQ2_S)},
    WeightTraits{WeightType::iq2_xs, "IQ2_XS", 256, sizeof(blocks::IQ2_XS)},
    WeightTraits{WeightType::iq2_xxs, "IQ2_XXS", 256, sizeof(blocks::IQ2_XXS)},
    WeightTraits{WeightType::iq1_s, "IQ1_S", 256, sizeof(blocks::IQ1_S)},
    WeightTraits{WeightType::iq1_m, "IQ1_M", 256, sizeof(blocks::IQ1_M)},
    WeightTraits{WeightType::mxfp4, "MXFP4", 32, sizeof(blocks::MXFP4)},
    WeightTraits{WeightType::nvfp4, "NVFP4", 64, sizeof(blocks::NVFP4)},
};

// Other types that GGUF defines, so that a refusal can name them.
constexpr auto unsupported_types =
    std::to_array<std::pair<std::uint32_t, std::string_view>>({{4, "4 (Ollama's first MXFP4)"},
                                                               {9, "Q8_1"},
                                                               {15, "Q8_K"},
                                                               {24, "I8"},
                                                               {25, "I16"},
                                                               {26, "I32"},
                                                               {27, "I64"},
                                                               {28, "F64"},
                                                               {34, "TQ1_0"},
                                                               {35, "TQ2_0"},
                                                               {41, "Q1_0"},
                                                               {42, "Q2_0"}});

}  // namespace

std::span<const WeightTraits> weight_types() { return all_traits; }

const WeightTraits& traits(WeightType type) {
  return *std::find_if(all_traits.begin(), all_traits.end(), [&](const WeightTraits& row) { return row.type == type; });
}

std::optional<WeightType> find_weight_type(std::string_view name) {
  for (const WeightTraits& row : all_traits) {
    if (equal_ignoring_case(row.name, name)) return row.type;
  }
  return std::nullopt;
}

WeightType weight_type_from_number(std::uint32_t number) {
  std::vector<std::string> supported;
  for (const WeightTraits& row : all_traits) {
    if (static_cast<std::uint32_t>(row.type) == number) return row.type;
    supported.emplace_back(row.name);
  }
  std::string cause = fmt::format("unknown weight type {}", number);
  for (const auto& [known, name] : unsupported_types) {
    if (known == number) cause = fmt::format("weight type {} is not supported", name);
  }
  throw Error(cause, "choose another quantization of this model; Candor reads " + join(supported, ", "));
}

std::uint64_t encoded_bytes(WeightType type, std::uint64_t weights) {
  const WeightTraits& row = traits(type);
  return weights / row.block_weights * row.block_bytes;
}

}  // namespace candor
