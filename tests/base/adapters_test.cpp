// The samples were written for these tests, in the two systems' formats.
#include "base/adapters.h"

#include <gtest/gtest.h>

#include "base/units.h"

namespace candor {
namespace {

TEST(IoRegistry, ACardIsThePciDeviceAboveItsAccelerator) {
  const std::string card = R"x(+-o GFX0@0  <class IOPCIDevice, id 0x100000301, registered, matched, active>
    | {
    |   "vendor-id" = <02100000>
    |   "device-id" = <bf730000>
    |   "model" = <"AMD Radeon RX 6800">
    |   "VRAM,totalMB" = 16368
    |   "pcidebug" = "11:0:0"
    | }
    |
    +-o Framebuffer  <class AMDFramebuffer, id 0x100000400, registered>
    |   {
    |     "model" = "a sibling's"
    |   }
    +-o Accelerator  <class AMDGraphicsAccelerator, id 0x100000500, registered>
        {
          "CFBundleIdentifier" = "com.apple.kext.AMDRadeonX6000"
          "PerformanceStatistics" = {"inUseVidMemoryBytes"=1048576,"Temperature(C)"=51,"Device Utilization %"=7}
        }
)x";
  const std::string bridge =
      "+-o PEG0@1  <class IOPCIDevice, id 0x100000200, registered>\n  |   \"IOSourceVersion\" = \"1\"\n  ";
  const std::vector<Adapter> adapters = parse_io_registry(bridge + card + card);
  ASSERT_EQ(adapters.size(), 1U);
  const Adapter& gpu = adapters[0];
  EXPECT_EQ(std::tuple(gpu.name, gpu.vendor_id, gpu.device_id), std::tuple("AMD Radeon RX 6800", 0x1002, 0x73bf));
  EXPECT_EQ(gpu.pci_address, "0000:0b:00.0");
  EXPECT_EQ(std::tuple(gpu.vram_bytes, gpu.vram_used_bytes), std::tuple(16368 * MiB, MiB));
  EXPECT_EQ(std::tuple(gpu.busy_percent, gpu.temperature_celsius), std::tuple(7, 51));
  EXPECT_EQ(gpu.power_watts, std::nullopt);
  EXPECT_EQ(gpu.driver_version, std::nullopt);
}

TEST(IoRegistry, ApplesGpuHasOnlyTheSystemsMemory) {
  const std::vector<Adapter> adapters =
      parse_io_registry(R"x(+-o AGX  <class AGXAcceleratorG13X, id 0x100000700, active>
    {
      "vendor-id" = <6b100000>
      "model" = "Apple M1 Pro"
      "IOSourceVersion" = "282.14"
      "PerformanceStatistics" = {"In use system memory (driver)"=0,"In use system memory"=4096}
    })x");
  ASSERT_EQ(adapters.size(), 1U);
  EXPECT_EQ(std::tuple(adapters[0].vendor_id, adapters[0].driver_version), std::tuple(0x106b, "282.14"));
  EXPECT_EQ(adapters[0].shared_used_bytes, 4096U);
  EXPECT_EQ(adapters[0].vram_bytes, std::nullopt);
  EXPECT_TRUE(parse_io_registry("\"model\" = <\n+-o \n|\n").empty());
}

TEST(GpuCounters, AddUpForEachAdapterProcessAndEngine) {
  const std::string ours = "luid_0x00000000_0x0000C2F3_phys_0";
  const std::string other = "luid_0x00000000_0x0000D000_phys_0";
  const GpuCounters counters{.adapter_dedicated = {{ours, 900}, {other, 5}},
                             .process_dedicated = {{"pid_4_" + ours, 100},
                                                   {"pid_77_" + ours, 700},
                                                   {"pid_9_" + ours, 0},
                                                   {"pid_8_" + other, 5}},
                             .process_shared = {{"pid_4_" + ours, 30}},
                             .engine_percent = {{"pid_4_" + ours + "_eng_0_engtype_3D", 30},
                                                {"pid_77_" + ours + "_eng_0_engtype_3D", 25},
                                                {"pid_77_" + ours + "_eng_2_engtype_Compute 0", 40}}};
  Adapter adapter{.key = "luid_0x00000000_0x0000c2f3"};
  apply_counters(counters, adapter);
  EXPECT_EQ(std::tuple(adapter.vram_used_bytes, adapter.busy_percent), std::tuple(900U, 55));
  EXPECT_EQ(adapter.shared_used_bytes, std::nullopt);
  ASSERT_EQ(adapter.clients.value().size(), 2U);
  EXPECT_EQ(std::tuple(adapter.clients->at(0).pid, adapter.clients->at(0).vram_bytes), std::tuple(77U, 700U));
  EXPECT_EQ(adapter.clients->at(1).shared_bytes, 30U);

  Adapter unmatched{.key = "device_3"};
  apply_counters(counters, unmatched);
  EXPECT_FALSE(unmatched.vram_used_bytes || unmatched.busy_percent || unmatched.clients);
}

}  // namespace
}  // namespace candor
