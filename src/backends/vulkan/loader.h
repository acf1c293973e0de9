#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace candor::vulkan {

// Loads the library that Vulkan's functions come from, or throws.
void load_vulkan();

// The way out where there is no loader or no driver.
std::string how_to_get_a_driver();

// macOS has no Vulkan of its own, and does not search the folders that Homebrew and MacPorts install into. These are
// the files to try, in order: in each folder the loader, and then MoltenVK itself, which can do without one.
std::vector<std::filesystem::path> macos_libraries(const std::filesystem::path& program,
                                                   const std::optional<std::filesystem::path>& sdk);

// The copy that this process has loaded, if any.
std::optional<std::string> moltenvk_in_use();

}  // namespace candor::vulkan
