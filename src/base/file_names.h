#pragma once

#include <string>
#include <string_view>

#include "base/platform.h"

// Windows has no files of some names that the other systems allow.
namespace candor {

// For a host with its port, a tag or a PCI address: on Windows, with "%3A" for each colon.
std::string to_file_name(std::string_view text, Platform platform = this_platform);
std::string from_file_name(std::string_view name, Platform platform = this_platform);

// Whether the system would take this part of a path for something else than a file of that very name: a drive, a
// stream, a device, or the name without its final dot.
bool is_reserved_name(std::string_view name, Platform platform = this_platform);

}  // namespace candor
