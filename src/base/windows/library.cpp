#include "base/library.h"

#include "base/error.h"
#include "base/windows/api.h"
// After windows.h.
#include <psapi.h>

namespace candor {
namespace {

std::string path_of(HMODULE module) {
  std::wstring path(32768, L'\0');
  path.resize(GetModuleFileNameW(module, path.data(), static_cast<DWORD>(path.size())));
  return windows::narrow(path);
}

}  // namespace

std::filesystem::path program_path() { return path_of(nullptr); }

// The flag keeps the working folder out of the search.
std::optional<Library> Library::open(const std::string& name) {
  if (HMODULE module = LoadLibraryExW(windows::widen(name).c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS))
    return Library(module);
  if (GetLastError() == ERROR_MOD_NOT_FOUND) return std::nullopt;
  throw Error(fmt::format("{} cannot be loaded: {}", name, windows::last_error().message()),
              "reinstall the driver that it belongs to");
}

void* Library::address_of(const std::string& symbol) const {
  if (const FARPROC address = GetProcAddress(static_cast<HMODULE>(handle_), symbol.c_str()))
    return reinterpret_cast<void*>(address);
  throw Error(fmt::format("{} lacks {}", path(), symbol), "update the driver that it belongs to");
}

std::string Library::path() const { return path_of(static_cast<HMODULE>(handle_)); }

std::vector<std::string> Library::loaded_paths() {
  std::vector<HMODULE> modules(4096);
  DWORD bytes = 0;
  EnumProcessModules(GetCurrentProcess(), modules.data(), static_cast<DWORD>(modules.size() * sizeof(HMODULE)), &bytes);
  std::vector<std::string> paths;
  for (HMODULE module : modules) {
    if (module != nullptr) paths.push_back(path_of(module));
  }
  return paths;
}

}  // namespace candor
