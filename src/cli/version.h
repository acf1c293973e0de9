#pragma once

#include <string_view>

namespace candor::cli {

// "0.1.0".
std::string_view version();

}  // namespace candor::cli
