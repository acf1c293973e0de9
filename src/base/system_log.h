#pragma once

#include <string>

#include "base/platform.h"

namespace candor {

// Where the system notes that it has reset a GPU, for a remedy to name.
inline std::string system_log() {
  if (this_platform == Platform::windows) return "the System log in Event Viewer";
  if (this_platform == Platform::macos) return "the reports in Console";
  return "the kernel's log (`journalctl -k`)";
}

}  // namespace candor
