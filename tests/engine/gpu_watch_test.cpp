#include "engine/gpu_watch.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "backends/reference/reference.h"
#include "base/platform.h"
#include "device/posing_device.h"
#include "support/files.h"

namespace candor::test {
namespace {

using namespace std::chrono_literals;

const DeviceInfo card{.kind = DeviceKind::discrete_gpu, .name = "The Card", .pci_address = "0000:03:00.0"};

TEST(ResidencyWatch, TellsOnceWhenTheModelLeavesAndWhenItReturns) {
  if (this_platform == Platform::windows) GTEST_SKIP() << "its stand-in for /proc needs a symbolic link";
  const TemporaryFolder machine;
  const std::shared_ptr<Device> inner = reference::make_device();
  const DeviceShare share{std::make_shared<PosingDevice>(*inner, card), 1};
  ResidencyWatch watch({&share, 1}, system::Root(machine.path()));
  std::filesystem::create_directories(machine.path() / "proc/self/fd");
  std::filesystem::create_symlink("/dev/dri/renderD128", machine.path() / "proc/self/fd/5");
  ResidencyWatch::Clock::time_point now{};
  const auto notices = [&](std::chrono::milliseconds later, int evicted_kib) {
    machine.write(
        "proc/self/fdinfo/5",
        fmt::format("drm-driver:\tamdgpu\ndrm-client-id:\t7\ndrm-pdev:\t0000:03:00.0\namd-evicted-vram:\t{} KiB\n",
                    evicted_kib));
    testing::internal::CaptureStderr();
    watch.look(now += later);
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(notices(1s, 2048), "");
  EXPECT_EQ(notices(100ms, 2 << 20), "");
  EXPECT_TRUE(notices(1s, 2 << 20).starts_with("notice: 2.0 GiB of the model were moved out of The Card"));
  EXPECT_EQ(notices(1s, 3 << 20), "");
  EXPECT_EQ(notices(1s, 0), "notice: the model is back in The Card\n");
}

TEST(GpuSetting, ChangesWithTheDriverAndTheKernel) {
  const TemporaryFolder machine;
  const system::Root root(machine.path());
  machine.write("proc/sys/kernel/osrelease", "6.8.0\n");
  const std::string before = gpu_setting(card, root);
  DeviceInfo updated = card;
  updated.detail = "Mesa 26";
  EXPECT_EQ(gpu_setting(card, root), before);
  EXPECT_NE(gpu_setting(updated, root), before);
  machine.write("proc/sys/kernel/osrelease", "6.16.0\n");
  EXPECT_NE(gpu_setting(card, root), before);
}

}  // namespace
}  // namespace candor::test
