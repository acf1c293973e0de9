#include "base/library.h"

#include <dlfcn.h>

#include "base/error.h"
#include "base/platform.h"

namespace candor {

std::optional<Library> Library::open(const std::string& name) {
  if (void* const handle = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL)) return Library(handle);
  // The message starts with the file that is missing, which may be one that this library needs.
  const std::string why = dlerror();
  if (why.starts_with(name + ": ") && why.ends_with("No such file or directory")) return std::nullopt;
  // macOS lists each place that it tried.
  if (this_platform == Platform::macos && why.find("'" + name + "' (no such file") != std::string::npos)
    return std::nullopt;
  throw Error(fmt::format("{} cannot be loaded: {}", name, why), "reinstall the package that it belongs to");
}

void* Library::address_of(const std::string& symbol) const {
  if (void* const address = dlsym(handle_, symbol.c_str())) return address;
  throw Error(fmt::format("{} lacks {}", path(), symbol), "update the package that it belongs to");
}

}  // namespace candor
