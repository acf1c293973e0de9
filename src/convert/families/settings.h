#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "convert/recipe.h"

// Reading config.json.
namespace candor::conversion {

// The largest models have 126 layers, 128 heads, 512 experts and matrices 53,248 wide.
inline constexpr std::uint32_t max_layers = 1024;
inline constexpr std::uint32_t max_heads = 4096;
inline constexpr std::uint32_t max_head_size = 4096;
inline constexpr std::uint32_t max_experts = 4096;
inline constexpr std::uint32_t max_width = 1 << 20;
inline constexpr std::uint32_t max_context = 1 << 30;

// From 1 to `limit`. It may be absent unless `fallback` is 0.
std::uint32_t read_size(const Json& value, std::uint32_t limit, std::uint32_t fallback = 0);
double read_positive(const Json& value, double fallback = 0);
double read_epsilon(const Json& value, double fallback);
// For a setting that has two spellings.
Json either(const Json& config, std::string_view key, std::string_view other_key);

// These refuse a setting that is present and has another value.
void require_flag(const Json& setting, bool wanted);
void require_number(const Json& setting, double wanted);
void require_name(const Json& setting, std::initializer_list<std::string_view> wanted);

// 0 for none. Here alone null differs from absent: it means no window.
std::uint32_t read_window(const Json& config, std::uint32_t fallback);
// Whether each layer is of the type `kind` and not "full_attention". Without `layer_types`, all but every `period`th
// are.
std::vector<bool> read_layer_kinds(const Json& config, std::uint32_t layers, std::string_view kind,
                                   std::uint32_t period);
// The same as a period, for the architectures whose files cannot list their layers.
std::uint32_t read_period(const Json& config, std::uint32_t layers, std::string_view kind, std::uint32_t period);

}  // namespace candor::conversion
