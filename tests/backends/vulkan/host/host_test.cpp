// The parts of the Vulkan back end that need no driver.
#include <gtest/gtest.h>

#include "backends/vulkan/gpu.h"
#include "backends/vulkan/loader.h"
#include "base/units.h"
#include "support/files.h"

namespace candor::vulkan {
namespace {

std::vector<std::string> drivers_kept(std::vector<Gpu> gpus) {
  std::vector<std::string> drivers;
  for (const Gpu& gpu : one_for_each_card(std::move(gpus))) drivers.push_back(gpu.driver);
  return drivers;
}

TEST(Identity, OneCardUnderTwoDriversIsOneDeviceAndTwinsAreTwo) {
  using Names = std::vector<std::string>;
  const Gpu amdvlk{.driver = "amdvlk", .driver_id = VK_DRIVER_ID_AMD_OPEN_SOURCE, .pci_address = "03", .uuid = "a"};
  const Gpu radv{.driver = "radv", .driver_id = VK_DRIVER_ID_MESA_RADV, .pci_address = "03", .uuid = "b"};
  const Gpu twin{.driver = "twin", .driver_id = VK_DRIVER_ID_MESA_RADV, .pci_address = "04", .uuid = "b"};
  const Gpu no_address{.driver = "no address", .uuid = "b"};
  const Gpu molten{.driver = "molten", .driver_id = VK_DRIVER_ID_MOLTENVK, .uuid = "c"};
  EXPECT_EQ(drivers_kept({amdvlk, twin, radv}), (Names{"radv", "twin"}));
  EXPECT_EQ(drivers_kept({radv, amdvlk}), Names{"radv"});
  EXPECT_EQ(drivers_kept({no_address, radv}), Names{"radv"});
  EXPECT_EQ(drivers_kept({molten, molten, {}, {}}).size(), 4);
}

TEST(MacosLibraries, AreTheSdksAndThenThoseBesideTheProgram) {
  const test::TemporaryFolder folder;
  const auto& top = folder.path();
  folder.write("candor/lib/libMoltenVK.dylib", "");
  folder.write("sdk/lib/libvulkan.1.dylib", "");
  const auto first = [&] { return macos_libraries(top / "candor/bin/candor", top / "sdk").at(0); };
  EXPECT_EQ(first(), top / "candor/lib/libvulkan.1.dylib");
  folder.write("sdk/lib/libMoltenVK.dylib", "");
  EXPECT_EQ(first(), top / "sdk/lib/libvulkan.1.dylib");
  EXPECT_EQ(macos_libraries(top / "candor/bin/candor", {}).at(1), top / "candor/lib/libMoltenVK.dylib");
}

TEST(MemoryTypes, AvoidTheSmallWindowOfACardWithoutResizableBar) {
  constexpr VkFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkFlags visible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const VkPhysicalDeviceMemoryProperties memory{.memoryTypeCount = 5,
                                                .memoryTypes = {{local | visible, 2},
                                                                {local | VK_MEMORY_PROPERTY_DEVICE_UNCACHED_BIT_AMD, 0},
                                                                {local, 0},
                                                                {visible, 1},
                                                                {visible | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 1}},
                                                .memoryHeapCount = 3,
                                                .memoryHeaps = {{8 * GiB - 256 * MiB}, {16 * GiB}, {256 * MiB}}};
  EXPECT_EQ(choose_memory_type(memory, MemoryUse::device), 2);
  EXPECT_EQ(choose_memory_type(memory, MemoryUse::upload), 3);
  EXPECT_EQ(choose_memory_type(memory, MemoryUse::download), 4);
  EXPECT_EQ(choose_memory_type(memory, MemoryUse::download, 0b01111), 3);
}

// Decoding a token reads every byte, so padding is lost speed.
}  // namespace
}  // namespace candor::vulkan
