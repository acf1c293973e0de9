#pragma once

#include <string>
#include <vector>

#include "base/windows/api.h"

namespace candor::windows {

// The text that the C library's start-up code splits into these words.
std::string command_line(const std::vector<std::string>& words);

// Starts the program that the first word names. It inherits the three streams and nothing else; a null one leads
// nowhere. On failure the result is null, and `failure` says why.
Owned spawn(const std::vector<std::string>& words, HANDLE input, HANDLE output, HANDLE error, std::error_code& failure);

}  // namespace candor::windows
