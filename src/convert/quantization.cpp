#include "convert/quantization.h"

#include <array>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace candor {
namespace {

constexpr std::array written = {
    Quantization{"F32", 0, WeightType::f32},      Quantization{"F16", 1, WeightType::f16},
    Quantization{"BF16", 32, WeightType::bf16},   Quantization{"Q8_0", 7, WeightType::q8_0},
    Quantization{"Q4_0", 2, WeightType::q4_0},    Quantization{"Q4_K_M", 15, WeightType::q4_k},
    Quantization{"Q5_K_M", 17, WeightType::q5_k}, Quantization{"Q6_K", 18, WeightType::q6_k},
};

// The rest of llama.cpp's `llama_ftype`.
constexpr auto other_file_types = std::to_array<std::pair<std::uint32_t, std::string_view>>({
    {3, "Q4_1"},    {8, "Q5_0"},    {9, "Q5_1"},     {10, "Q2_K"},      {11, "Q3_K_S"}, {12, "Q3_K_M"}, {13, "Q3_K_L"},
    {14, "Q4_K_S"}, {16, "Q5_K_S"}, {19, "IQ2_XXS"}, {20, "IQ2_XS"},    {21, "Q2_K_S"}, {22, "IQ3_XS"}, {23, "IQ3_XXS"},
    {24, "IQ1_S"},  {25, "IQ4_NL"}, {26, "IQ3_S"},   {27, "IQ3_M"},     {28, "IQ2_S"},  {29, "IQ2_M"},  {30, "IQ4_XS"},
    {31, "IQ1_M"},  {36, "TQ1_0"},  {37, "TQ2_0"},   {38, "MXFP4_MOE"}, {39, "NVFP4"},  {40, "Q1_0"},   {41, "Q2_0"},
});

}  // namespace

std::span<const Quantization> quantizations() { return written; }

std::string quantization_names() {
  std::vector<std::string> names;
  names.reserve(written.size());
  for (const Quantization& quantization : written) names.emplace_back(quantization.name);
  return join(names, ", ");
}

std::optional<Quantization> find_quantization(std::string_view name) {
  for (const Quantization& quantization : written) {
    if (equal_ignoring_case(quantization.name, name) || find_weight_type(name) == quantization.type)
      return quantization;
  }
  return std::nullopt;
}

Quantization quantization_named(std::string_view name) {
  if (const auto found = find_quantization(name)) return *found;
  throw Error(fmt::format("cannot write the quantization {}", quote(name)), "choose one of " + quantization_names());
}

std::optional<std::string_view> file_type_name(std::uint32_t file_type) {
  for (const Quantization& quantization : written) {
    if (quantization.file_type == file_type) return quantization.name;
  }
  for (const auto& [number, name] : other_file_types) {
    if (number == file_type) return name;
  }
  return std::nullopt;
}

}  // namespace candor
