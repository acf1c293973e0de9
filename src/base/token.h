#pragma once

#include <cstdint>

namespace candor {

// An index into a model's vocabulary.
using Token = std::int32_t;

}  // namespace candor
