#pragma once

#include <string>
#include <string_view>
#include <vector>

// ASCII helpers for names, flags and keys. Unicode lives in `text`.
namespace candor {

std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);
bool equal_ignoring_case(std::string_view a, std::string_view b);
std::string_view trim(std::string_view text);
// Keeps empty fields: "a,,b" has three.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

}  // namespace candor
