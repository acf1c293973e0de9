#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace candor::system {

struct AmdChip {
  std::uint16_t first_id;
  std::uint16_t last_id;
  std::string_view name;
  std::string_view gfx_target;
};

// By PCI device id, from Polaris on.
std::optional<AmdChip> find_amd_chip(std::uint16_t device_id);

// Also for chips that are not listed: AMD numbers its processors' graphics apart from its cards.
std::optional<bool> is_amd_apu(std::uint16_t device_id);

}  // namespace candor::system
