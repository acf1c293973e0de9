#include "doctor/version.h"

#include <fmt/core.h>

#include <charconv>

#include "base/strings.h"

namespace candor::doctor {

std::optional<Version> parse_version(std::string_view text) {
  const auto parts = split(text, '.');
  Version version{};
  std::size_t count = 0;
  while (count < parts.size() && count < version.size() &&
         std::from_chars(parts[count].data(), parts[count].data() + parts[count].size(), version[count]).ec ==
             std::errc()) {
    ++count;
  }
  return count >= 2 ? std::optional(version) : std::nullopt;
}

std::string to_text(const Version& version) { return fmt::format("{}.{}.{}", version[0], version[1], version[2]); }

}  // namespace candor::doctor
