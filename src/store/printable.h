#pragma once

#include <string>
#include <string_view>

namespace candor::store {

// Text from a file or a server that cannot steer a terminal: control characters, changes of writing direction and
// bytes that are not UTF-8 are spelled out, as in "\x1b". Unlike quote(), it leaves all else as it is.
std::string printable(std::string_view text);

// The same, but tabs and line breaks stay.
std::string printable_lines(std::string_view text);

}  // namespace candor::store
