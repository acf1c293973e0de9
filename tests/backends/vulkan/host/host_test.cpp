// The parts of the Vulkan back end that need no driver.
#include <gtest/gtest.h>

#include "backends/vulkan/gpu.h"
#include "backends/vulkan/hazards.h"
#include "backends/vulkan/pacing.h"
#include "backends/vulkan/packing.h"
#include "base/units.h"

namespace candor::vulkan {
namespace {

using namespace std::chrono_literals;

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

TEST(Hazards, FollowBytes) {
  const Region a{0, 0, 100};
  const Region b{0, 100, 100};
  const Region c{1, 0, 100};
  const Region across{0, 99, 2};
  const auto second_waits = [](const Bindings& first, const Bindings& second) {
    Hazards hazards;
    EXPECT_FALSE(hazards.needs_barrier({.bindings = first}));
    return hazards.needs_barrier({.bindings = second});
  };
  EXPECT_FALSE(second_waits({.in = a, .out = b}, {.in = a, .out = c}));
  EXPECT_TRUE(second_waits({.out = a}, {.in = across, .out = c}));
  EXPECT_TRUE(second_waits({.out = a}, {.out = c, .residual = a}));
  EXPECT_TRUE(second_waits({.in = a, .out = c}, {.out = a}));
  EXPECT_TRUE(second_waits({.out = b}, {.out = across}));
  EXPECT_FALSE(second_waits({.out = a, .cache = c}, {.out = b, .cache = c}));
  EXPECT_TRUE(second_waits({.out = a, .cache = c, .writes_cache = true}, {.out = b, .cache = c}));
  EXPECT_TRUE(second_waits({.out = a}, {.out = b, .vectors = {c, a}}));
}

TEST(Pacing, KeepsEverySubmissionWithinTheBudgetAndLosesNoWork) {
  std::vector<Dispatch> dispatches(40, {.height = 7, .cost = 3e8});
  dispatches[20] = {.height = 1000, .cost = 2.5e10};
  std::size_t index = 0;
  std::uint32_t next_y = 0;
  const std::vector<Submission> submissions = cut_into_submissions(dispatches, 1e9);
  for (const Submission& submission : submissions) {
    EXPECT_LE(cost_of(submission), 1.01e9);
    for (const Dispatch& piece : submission) {
      EXPECT_EQ(piece.first_y, next_y);
      next_y = (next_y + piece.height) % dispatches.at(index).height;
      index += next_y == 0 ? 1 : 0;
    }
  }
  EXPECT_EQ(index, dispatches.size());
  EXPECT_LE(submissions.size(), 40);
}

TEST(Pacing, SettlesNearTheTargetAndSlowsAtOnce) {
  Pace pace(1e10);
  const auto seconds_at = [&](double speed) { return pace.cost_budget() / speed; };
  pace.observe(1e13, 1s);
  EXPECT_LT(seconds_at(1e13), 0.002);
  for (int step = 0; step < 5; ++step) pace.observe(1e13, 1s);
  EXPECT_NEAR(seconds_at(1e13), 0.21, 0.075);
  pace.observe(1e11, 1s);
  EXPECT_NEAR(seconds_at(1e11), 0.21, 0.075);
  pace.observe(1e11, 0s);
  EXPECT_NEAR(seconds_at(1e11), 0.21, 0.075);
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
TEST(Packing, IsAtMostAHundredthLargerThanTheFile) {
  for (const WeightTraits& type : weight_types()) {
    const Tensor matrix{.type = type.type, .shape = {4096, panel_rows}};
    EXPECT_LE(panel_bytes(matrix), matrix.row_bytes() * panel_rows * 101 / 100) << type.name;
  }
}

}  // namespace
}  // namespace candor::vulkan
