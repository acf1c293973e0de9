#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "base/error.h"

namespace candor {

// The error for a file that is not in the `expected` format. It says what the file is instead, if that is one of the
// things that people end up with when they meant to download a model.
Error wrong_kind_of_file(std::span<const std::byte> file, std::string_view expected);

}  // namespace candor
