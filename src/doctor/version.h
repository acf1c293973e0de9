#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace candor::doctor {

using Version = std::array<unsigned, 3>;

// The two or three numbers that start a text such as "6.8.0-45-generic".
std::optional<Version> parse_version(std::string_view text);
std::string to_text(const Version& version);

}  // namespace candor::doctor
