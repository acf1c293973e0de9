#include "base/units.h"

#include <fmt/core.h>

namespace candor {

std::string format_bytes(std::uint64_t bytes) {
  const auto in = [&](std::uint64_t unit) { return static_cast<double>(bytes) / static_cast<double>(unit); };
  if (bytes >= GiB) return fmt::format("{:.1f} GiB", in(GiB));
  if (bytes >= MiB) return fmt::format("{:.0f} MiB", in(MiB));
  if (bytes >= KiB) return fmt::format("{:.0f} KiB", in(KiB));
  return fmt::format("{} {}", bytes, bytes == 1 ? "byte" : "bytes");
}

}  // namespace candor
