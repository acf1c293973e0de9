#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "quant/weight_type.h"

namespace candor {

// A recipe for a whole model. Most matrices get `type`; mix.h names the exceptions.
struct Quantization {
  std::string_view name;    // As people write it: "Q4_K_M".
  std::uint32_t file_type;  // The value of general.file_type.
  WeightType type;
};

// Those that Candor writes.
std::span<const Quantization> quantizations();
// "F32, F16, ...", for messages and help.
std::string quantization_names();

// In any letter case. As in llama-quantize, Q4_K and Q5_K stand for Q4_K_M and Q5_K_M.
std::optional<Quantization> find_quantization(std::string_view name);
// The same, but an unknown name is an error that lists the known ones.
Quantization quantization_named(std::string_view name);

// The name of any general.file_type that llama.cpp defines, whether or not Candor reads it: 15 is "Q4_K_M".
std::optional<std::string_view> file_type_name(std::uint32_t file_type);

}  // namespace candor
