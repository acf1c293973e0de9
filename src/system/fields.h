#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

// The small text formats of the kernel's files.
namespace candor::system {

std::string_view without_byte_order_mark(std::string_view text);

// Trimmed, and without the blank ones.
std::vector<std::string_view> lines(std::string_view text);

// Decimal, or hexadecimal after "0x". Nothing else may follow.
std::optional<std::uint64_t> parse_number(std::string_view text);

// What follows `key` and `separator` on the first line that starts with them, trimmed.
std::optional<std::string_view> field(std::string_view text, std::string_view key, char separator);

// A line such as "MemTotal: 16 kB" or "drm-resident-vram: 2 MiB". Without a unit, it counts bytes.
std::optional<std::uint64_t> bytes_field(std::string_view text, std::string_view key);

}  // namespace candor::system
