// The files that this process was loaded from.
#include <dlfcn.h>
#include <mach-o/dyld.h>

#include "base/library.h"
#include "base/platform.h"

namespace candor {

std::filesystem::path program_path() {
  std::uint32_t size = 0;
  _NSGetExecutablePath(nullptr, &size);
  std::vector<char> path(size);
  _NSGetExecutablePath(path.data(), &size);
  return std::filesystem::weakly_canonical(path.data());
}

// dyld gives one handle for a library, however it is named.
std::string Library::path() const {
  for (const std::string& path : loaded_paths()) {
    if (dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL | RTLD_NOLOAD) == handle_) return path;
  }
  return "a library";
}

std::vector<std::string> Library::loaded_paths() {
  std::vector<std::string> paths;
  for (std::uint32_t index = 0; index < _dyld_image_count(); ++index) {
    if (const char* const path = _dyld_get_image_name(index)) paths.emplace_back(path);
  }
  return paths;
}

}  // namespace candor
