#pragma once

#include <string_view>

#include "text/jinja/value.h"

namespace candor::jinja {

// Objects keep their order, and every string counts as text from a message.
Value parse_json(std::string_view json);

}  // namespace candor::jinja
