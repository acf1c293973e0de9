// The files that this process was loaded from.
#include <dlfcn.h>
#include <link.h>

#include "base/library.h"
#include "base/platform.h"

namespace candor {

std::filesystem::path program_path() { return "/proc/self/exe"; }

std::string Library::path() const {
  link_map* entry = nullptr;
  dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&entry));
  return entry->l_name;
}

std::vector<std::string> Library::loaded_paths() {
  std::vector<std::string> paths;
  const auto add = [](dl_phdr_info* image, std::size_t /*size*/, void* list) {
    static_cast<decltype(paths)*>(list)->emplace_back(image->dlpi_name);
    return 0;
  };
  dl_iterate_phdr(add, &paths);
  return paths;
}

}  // namespace candor
