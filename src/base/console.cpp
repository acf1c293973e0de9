#include "base/console.h"

#include <array>

#include "base/error.h"
#include "base/units.h"

namespace candor::console {

std::string read_input(std::uint64_t limit_bytes) {
  std::string content;
  std::array<char, 64 * KiB> buffer{};
  while (const std::size_t count = read_some(buffer)) {
    content.append(buffer.data(), count);
    if (content.size() > limit_bytes) {
      throw Error(fmt::format("standard input is larger than the limit of {}", format_bytes(limit_bytes)));
    }
  }
  return content;
}

}  // namespace candor::console
