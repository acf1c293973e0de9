#include "backends/vulkan/vulkan.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <cstring>

#include "backends/conformance/harness.h"
#include "backends/vulkan/commands.h"
#include "backends/vulkan/pipelines.h"
#include "base/file.h"
#include "base/units.h"
#include "models/model.h"
#include "plan/builder.h"
#include "support/expect_error.h"
#include "support/files.h"
#include "support/keep_drivers.h"
#include "support/random_model.h"

// lavapipe's compiler leaks a little for each pipeline.
// NOLINTNEXTLINE(readability-identifier-naming): LeakSanitizer asks for it by this name.
extern "C" const char* __lsan_default_suppressions() { return "leak:libLLVM"; }

namespace candor::test {
namespace {

using gpu::MemoryUse;
using vulkan::Commands;
using vulkan::Context;
using vulkan::find_gpus;
using vulkan::Gpu;
using vulkan::make_device;
using vulkan::Pipelines;

const Gpu& first_gpu() {
  static const Gpu gpu = [] {
    std::vector<std::string> problems;
    const char* const id = std::getenv("CANDOR_TEST_DEVICE");  // "vulkan1"
    Gpu found = find_gpus(problems).at(id != nullptr ? std::stoul(std::string(id).substr(std::strlen("vulkan"))) : 0);
    // No software driver has GCN's subgroups of 64, but one of the runs can take its shape of workgroup.
    if (found.shaders.subgroup_size == 16U) found.shaders.band_threads = 64;
    if (std::getenv("CANDOR_TEST_PLAIN") != nullptr) found.shaders.subgroup_size.reset();
    if (std::getenv("CANDOR_TEST_MULTIPLIERS") != nullptr) vulkan::find_multipliers(found, vulkan::Emulated::used);
    return found;
  }();
  return gpu;
}

// Held by every test, and closed while the driver is still whole: static destructors run too late for that.
class OpenDevice : public testing::Environment {
 public:
  void SetUp() override {
    device = make_device(first_gpu(), "vulkan0");
    test::keep_lavapipe_loaded();
  }
  void TearDown() override { device.reset(); }

  std::shared_ptr<Device> device;
};

OpenDevice* const open_device = static_cast<OpenDevice*>(testing::AddGlobalTestEnvironment(new OpenDevice));

TEST(Vulkan, HasTheSubgroupSizeThatTheRunIsFor) {
  const char* const size = std::getenv("CANDOR_TEST_SUBGROUP_SIZE");
  if (size == nullptr) GTEST_SKIP() << "this run is for any size";
  EXPECT_EQ(first_gpu().shaders.subgroup_size, std::stoul(size));
  EXPECT_EQ(ladder_descents(device_under_test()).size(), 2);
}

// The other tests pass only if the layer says nothing. This shows that it would speak.
TEST(Vulkan, TheValidationLayerNoticesAMissingBarrier) {
  if (std::getenv("VK_INSTANCE_LAYERS") == nullptr) GTEST_SKIP() << "this run is without the layer";
  const Context context(first_gpu());
  Pipelines pipelines(context, {});
  const gpu::Buffer buffer = make_buffer(context, 256, MemoryUse::device);
  Commands commands(context, pipelines);
  commands.begin_transfers();
  testing::internal::CaptureStdout();
  commands.fill(buffer, 0);
  commands.fill(buffer, 0);
  EXPECT_NE(testing::internal::GetCapturedStdout().find("WRITE-AFTER-WRITE"), std::string::npos);
}

TEST(Vulkan, MultipliesAndEmbedsBeyondTheDriversOwnLimit) {
  const std::uint64_t limit_bytes = device_under_test().info().max_region_bytes;
  if (limit_bytes > 128 * MiB) GTEST_SKIP() << "this driver binds " << format_bytes(limit_bytes);
  const std::uint32_t rows = limit_bytes / 1024 / sizeof(float) + 70;
  RandomTensors random;
  random.add_matrix("tied", WeightType::f32, rows, 1024);
  Builder b(random.tensors());
  const Plan plan = b.finish(b.root().linear(b.root().embed("tied", rows, 1024), "tied", rows));
  expect_matches_reference(plan, {{make_step(2, rows)}}, {.tolerance = 3e-5});
}

TEST(Vulkan, GivesTheSameLogitsWhenAStepIsCutIntoManySubmissions) {
  TinyModel tiny({.width = 64, .ffn_width = 200, .head_width = 16});
  const Model model = build_model(tiny.metadata, tiny.weights.tensors());
  Gpu slow = first_gpu();
  slow.assumed_cost_per_second = 1e5;
  const std::shared_ptr<Device> slow_device = make_device(slow, "vulkan0");
  const Capacity capacity{.rows = 70, .output_rows = 70, .sequences = 1, .pages = 2};
  LoadedPlan whole(model.plan, device_under_test(), capacity);
  LoadedPlan cut(model.plan, *slow_device, capacity);
  for (const std::uint32_t rows : {70, 1}) {
    EXPECT_EQ(relative_error(cut.run(make_step(rows, 301)), whole.run(make_step(rows, 301))), 0);
  }
}

TEST(Vulkan, UploadsMoreThanItsStagingBuffersHold) {
  RandomTensors random;
  random.add_matrix("table", WeightType::q8_0, 20'000, 4096);
  Builder b(random.tensors());
  const Plan plan = b.finish(b.root().embed("table", 20'000, 4096));
  expect_matches_reference(plan, {{make_step(600, 20'000)}}, {.tolerance = 1e-6});
}

TEST(Vulkan, RefusesABatchThatItCannotLaunch) {
  Gpu narrow = first_gpu();
  narrow.properties.limits.maxComputeWorkGroupCount[1] = 100;
  Builder b({});
  const Plan plan = b.finish(b.input(4));
  EXPECT_ERROR(LoadedPlan(plan, *make_device(narrow, "vulkan0"), {101, 101, 1, 2}), "smaller batch");
}

TEST(Vulkan, ReplacesADamagedPipelineCacheAndSaysSo) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder.path() / "new" / "cache";
  const Context context(first_gpu());
  const auto notices_of_a_run = [&] {
    testing::internal::CaptureStderr();
    Pipelines(context, path).save_cache();
    return testing::internal::GetCapturedStderr();
  };
  EXPECT_EQ(notices_of_a_run(), "");
  std::string content = read_file(path, MiB);
  EXPECT_EQ(notices_of_a_run(), "");
  content.back() ^= 1;
  write_file(path, content);
  EXPECT_NE(notices_of_a_run().find("is damaged"), std::string::npos);
  EXPECT_EQ(notices_of_a_run(), "");
}

}  // namespace

Device& device_under_test() { return *open_device->device; }

}  // namespace candor::test
