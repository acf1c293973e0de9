#include "backends/vulkan/loader.h"

#include <volk.h>

#include "base/disk.h"
#include "base/environment.h"
#include "base/library.h"
#include "base/platform.h"

namespace candor::vulkan {

namespace fs = std::filesystem;

void load_vulkan() {
  if (this_platform == Platform::macos) {
    for (const fs::path& path : macos_libraries(program_path(), environment::vulkan_sdk())) {
      const std::optional<Library> library = file_bytes(path) ? Library::open(path.string()) : std::nullopt;
      if (!library) continue;
      PFN_vkGetInstanceProcAddr entry = nullptr;
      library->find("vkGetInstanceProcAddr", entry);
      return volkInitializeCustom(entry);
    }
  }
  if (volkInitialize() == VK_SUCCESS) return;
  if (this_platform == Platform::macos) throw Error("MoltenVK is not installed", how_to_get_a_driver());
  throw Error("the Vulkan loader is not installed",
              this_platform == Platform::windows ? how_to_get_a_driver() : "install libvulkan1");
}

std::string how_to_get_a_driver() {
  if (this_platform == Platform::macos) return "install it with `brew install molten-vk`";
  if (this_platform == Platform::windows) return "install the latest driver of your GPU's maker";
  return "install your GPU's Vulkan driver; for Radeons, mesa-vulkan-drivers";
}

std::vector<fs::path> macos_libraries(const fs::path& program, const std::optional<fs::path>& sdk) {
  std::vector<fs::path> prefixes = {program.parent_path().parent_path(), "/opt/homebrew", "/usr/local", "/opt/local"};
  if (sdk) prefixes.insert(prefixes.begin(), *sdk);
  std::vector<fs::path> libraries;
  for (const fs::path& prefix : prefixes) {
    // A loader alone has no driver to offer, and would hide a MoltenVK that comes later.
    if (!file_bytes(prefix / "lib/libMoltenVK.dylib")) continue;
    libraries.insert(libraries.end(), {prefix / "lib/libvulkan.1.dylib", prefix / "lib/libMoltenVK.dylib"});
  }
  return libraries;
}

std::optional<std::string> moltenvk_in_use() {
  for (const std::string& path : Library::loaded_paths()) {
    if (fs::path(path).filename().string().find("MoltenVK") != std::string::npos) return path;
  }
  return std::nullopt;
}

}  // namespace candor::vulkan
