#include <gtest/gtest.h>

#include "base/strings.h"
#include "base/units.h"
#include "engine/cards.h"
#include "engine/kernel_view.h"
#include "support/expect_error.h"

namespace candor::test {
namespace {

const DeviceInfo software{.kind = DeviceKind::software_gpu};
const DeviceInfo apu{
    .kind = DeviceKind::integrated_gpu, .detail = "radv Mesa", .pci_address = "0000:c5:00.0", .free_bytes = 64 * GiB};
const DeviceInfo small = card(8 * GiB, "0000:03:00.0");
const DeviceInfo large = card(24 * GiB, "0000:07:00.0");
constexpr Allowed cpu_allowed{.cpu = true};

// "vulkan1 +vulkan0 !": the devices, the spares, and a mark for each notice.
std::string chosen(const DeviceList& list, const DeviceRequest& request = {}) {
  const DeviceChoice choice = choose_devices(list, request);
  std::vector<std::string> words;
  words.reserve(choice.devices.size() + choice.spares.size());
  for (const auto& device : choice.devices) words.push_back(device->info().id);
  for (const auto& device : choice.spares) words.push_back("+" + device->info().id);
  words.insert(words.end(), choice.notices.size(), "!");
  return join(words, " ");
}

TEST(ChooseDevices, GoesByKindAndUsesASoftwareGpuOnlyWhenNamed) {
  EXPECT_EQ(chosen(machine({software, apu, small})), "vulkan2");
  EXPECT_EQ(chosen(machine({software, apu})), "vulkan1");
  EXPECT_EQ(chosen(machine({software})), "cpu !");
  EXPECT_EQ(chosen(machine({software, small}), {.id = "Vulkan0"}), "vulkan0");
  EXPECT_EQ(chosen(machine({small}), {.id = "CPU"}), "cpu");
  EXPECT_EQ(chosen(machine({small}), {.id = "none", .gpu_layers = 99}), "cpu !");
  EXPECT_EQ(chosen(machine({small}), {.gpu_layers = 0}), "cpu");
}

TEST(ChooseDevices, TheLoadersOrderDecidesNothing) {
  const DeviceInfo twin = card(8 * GiB, "0000:04:00.0");
  EXPECT_EQ(chosen(machine({small, apu, large})), "vulkan2 +vulkan0");
  EXPECT_EQ(chosen(machine({small, twin})), "vulkan0 +vulkan1");
  EXPECT_EQ(chosen(machine({twin, small})), "vulkan1 +vulkan0");
  EXPECT_EQ(chosen(machine({apu, small}), {.id = "0000:C5:00.0"}), "vulkan0");
}

TEST(ChooseDevices, TakesListsAndProportions) {
  const DeviceList list = machine({small, apu, large});
  EXPECT_EQ(chosen(list, {.id = "vulkan1, vulkan0"}), "vulkan1 vulkan0");
  EXPECT_EQ(chosen(list, {.id = "vulkan1/vulkan0", .one_gpu = true}), "vulkan1 !");
  EXPECT_EQ(chosen(list, {.one_gpu = true}), "vulkan2");
  EXPECT_EQ(chosen(list, {.proportions = {3, 1}}), "vulkan0 vulkan2");
  EXPECT_EQ(chosen(list, {.proportions = {1, 0}}), "vulkan0");
  EXPECT_ERROR(chosen(list, {.proportions = {1, 1, 1}}), "GPU number 3");
  EXPECT_ERROR(chosen(list, {.proportions = {0}}), "no GPU a share");
  EXPECT_ERROR(chosen(list, {.id = "vulkan0,0000:03:00.0"}), "twice");
  EXPECT_ERROR(chosen(list, {.id = "vulkan0,cpu"}), "-ngl");
  EXPECT_ERROR(chosen(list, {.id = "vulkan0,"}), "--device takes vulkan0, vulkan1, vulkan2, cpu");
}

TEST(ChooseDevices, RefusesToSettleForLessUnlessAllowed) {
  DeviceList list = machine({software});
  list.problems = {"one driver is broken"};
  EXPECT_ERROR(chosen(list, {.gpu_layers = 99}), "one driver is broken");
  EXPECT_EQ(chosen(list, {.gpu_layers = 99, .allowed = cpu_allowed}), "cpu !");
  EXPECT_EQ(chosen(list, {.id = "0000:03:00.0", .allowed = cpu_allowed}), "cpu !");

  const std::vector<KnownGpu> before = {{small.pci_address, "Old Card"}};
  EXPECT_EQ(chosen(machine({apu, small}), {.used_before = before}), "vulkan1");
  EXPECT_ERROR(chosen(machine({apu}), {.used_before = before}), "Old Card (0000:03:00.0), which was used last time");
  EXPECT_ERROR(chosen(machine({large}), {.used_before = before}), "candor devices --forget");
  EXPECT_EQ(chosen(machine({apu}), {.id = "vulkan0", .used_before = before}), "vulkan0");
  EXPECT_EQ(chosen(machine({}), {.allowed = cpu_allowed, .used_before = before}), "cpu !");
}

TEST(ChooseDevices, RefusesWhenABetterGpuIsPresentButUnusable) {
  const std::vector<system::Gpu> present = {
      {.name = "Radeon",
       .pci_address = small.pci_address,
       .vendor = system::Vendor::amd,
       .obstacle = system::Obstacle{"its node is forbidden", "join the group"}},
      {.name = "APU", .pci_address = apu.pci_address, .vendor = system::Vendor::amd, .integrated = true},
      {.name = "For a guest", .pci_address = "0000:09:00.0", .vendor = system::Vendor::nvidia, .driver = "vfio-pci"},
      {.name = "Display", .pci_address = "0000:0a:00.0"}};
  const auto with = [&](std::vector<DeviceInfo> gpus) {
    DeviceList list = machine(std::move(gpus));
    list.unusable = find_unusable(present, list.devices);
    return list;
  };
  EXPECT_TRUE(with({small, apu}).unusable.empty());
  EXPECT_ERROR(chosen(with({software})), "Radeon at 0000:03:00.0 is present but cannot be used: its node is forbidden");
  EXPECT_ERROR(chosen(with({apu})),
               "join the group\n  --device vulkan0 runs on Card; `candor config --device vulkan0`");
  EXPECT_EQ(chosen(with({small})), "vulkan0");
  EXPECT_EQ(chosen(with({}), {.gpu_layers = 0}), "cpu");
  EXPECT_EQ(chosen(with({}), {.allowed = cpu_allowed}), "cpu !");
}

TEST(OtherRuntimes, AreCorrectedByWhatTheKernelKnows) {
  const auto corrected = [](std::optional<std::uint64_t> said_free, std::optional<std::uint64_t> used,
                            bool integrated) {
    DeviceInfo device{.kind = DeviceKind::discrete_gpu, .pci_address = "0000:03:00.0", .free_bytes = said_free};
    const system::Gpu gpu{.pci_address = device.pci_address, .integrated = integrated, .vram = {8 * GiB, used}};
    correct_runtime(device, {&gpu, 1});
    return device;
  };
  EXPECT_EQ(corrected(8 * GiB, 3 * GiB, false).free_bytes, 5 * GiB);
  EXPECT_EQ(corrected(4 * GiB, 3 * GiB, false).free_bytes, 4 * GiB);
  EXPECT_EQ(corrected(std::nullopt, 3 * GiB, false).free_bytes, 5 * GiB);
  EXPECT_EQ(corrected(std::nullopt, std::nullopt, false).free_bytes, std::nullopt);
  EXPECT_EQ(corrected(16 * GiB, 0, true).kind, DeviceKind::integrated_gpu);
  EXPECT_EQ(corrected(16 * GiB, 0, true).free_bytes, 16 * GiB);
}

TEST(CardBudget, LeavesOutWhatOthersHoldOfACardKnownOnlyByName) {
  const system::Gpu gpu{.name = "RX 6800", .vram = {16 * GiB, 5 * GiB}};
  const auto budget = [](const std::vector<system::Gpu>& present) {
    DeviceInfo device{.kind = DeviceKind::discrete_gpu, .name = "RX 6800", .free_bytes = 15 * GiB};
    budget_card(device, present);
    return device.free_bytes;
  };
  EXPECT_EQ(budget({gpu}), 11 * GiB);
  EXPECT_EQ(budget({gpu, gpu}), 15 * GiB);  // It could be either.
}

TEST(UnifiedMemory, IsWhatTheDriverOffersAndTheSystemHas) {
  using Pair = std::pair<std::uint64_t, std::uint64_t>;
  const auto budget = [](const system::Gpu& gpu, std::uint64_t available) {
    DeviceInfo device{.kind = DeviceKind::integrated_gpu, .name = gpu.name, .free_bytes = 24 * GiB};
    budget_unified_memory(device, {&gpu, 1}, available);
    return Pair(device.free_bytes.value_or(0) / GiB, device.shared_bytes / GiB);
  };
  const system::Gpu apple{.name = "M2", .vendor = system::Vendor::apple};
  EXPECT_EQ(budget(apple, 30 * GiB), Pair(24, 24));
  EXPECT_EQ(budget(apple, 10 * GiB), Pair(10, 10));
  EXPECT_EQ(budget({.name = "8060S", .vendor = system::Vendor::amd, .vram = {16 * GiB, GiB}}, 4 * GiB), Pair(19, 4));
}

TEST(UnusableGpus, OnAMacPointToMoltenVk) {
  const system::Gpu apple{.name = "M2", .vendor = system::Vendor::apple, .integrated = true};
  EXPECT_EQ(find_unusable({&apple, 1}, {}, Platform::macos).at(0).why.remedy(), "brew install molten-vk");
}

TEST(ApuBudget, IsTheCarveOutAndWhatCanBeBorrowed) {
  const auto budget = [](DeviceInfo device, system::Pool vram, system::Pool gtt, std::uint64_t available) {
    const system::Gpu gpu{.pci_address = apu.pci_address, .vram = vram, .gtt = gtt};
    budget_apu(device, {&gpu, 1}, available);
    return std::pair(device.free_bytes.value_or(0) / GiB, device.shared_bytes / GiB);
  };
  using Pair = std::pair<std::uint64_t, std::uint64_t>;
  // A large carve-out is not limited by what is left to the system, and a large GTT is.
  EXPECT_EQ(budget(apu, {96 * GiB, GiB}, {15 * GiB, 0}, 27 * GiB), Pair(110, 15));
  EXPECT_EQ(budget(apu, {2 * GiB, GiB}, {96 * GiB, 0}, 20 * GiB), Pair(21, 20));
  EXPECT_EQ(budget(apu, {2 * GiB, std::nullopt}, {96 * GiB, 0}, 20 * GiB), Pair(64, 0));
  DeviceInfo other_driver = apu;
  other_driver.detail = "AMD open-source driver";
  EXPECT_EQ(budget(other_driver, {96 * GiB, GiB}, {15 * GiB, 0}, 27 * GiB), Pair(64, 0));
}

}  // namespace
}  // namespace candor::test
