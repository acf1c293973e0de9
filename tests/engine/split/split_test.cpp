// Run with two software Vulkan drivers, which are two devices.
#include <gtest/gtest.h>

#include "engine/discovery.h"
#include "engine/fixture.h"
#include "engine/memory_plan.h"
#include "support/keep_drivers.h"

// NOLINTNEXTLINE(readability-identifier-naming): LeakSanitizer asks for it by this name.
extern "C" const char* __lsan_default_suppressions() { return "leak:libLLVM"; }

namespace candor::test {
namespace {

class Split : public EngineFixture {
 protected:
  Split() : EngineFixture("qwen3moe") {}
};

TEST_F(Split, TwoVulkanDevicesAndTheCpuGiveTheLogitsOfOne) {
  const DeviceList list = discover_devices(1);
  keep_lavapipe_loaded();
  const auto run = [&](const DeviceRequest& request, std::size_t stages) {
    const EngineSettings settings{.devices = request, .context = 256, .batch_rows = 12, .output_rows = 12};
    LoadPlan plan = plan_load(file(), settings, choose_devices(list, request));
    EXPECT_EQ(plan.layouts.size(), stages);
    Engine engine(file(), std::move(plan));
    // Batches with no logits, then with all, then a step of one token.
    Sequence sequence = engine.new_sequence();
    const Feed start{&sequence, std::span(prompt).first(120), 0};
    engine.evaluate({&start, 1}, ignore);
    Logits logits = feed(engine, sequence, std::span(prompt).subspan(120));
    for (const float logit : feed(engine, sequence, text(1))) logits.push_back(logit);
    return logits;
  };
  const Logits expected = run({.id = "vulkan1"}, 1);
  EXPECT_LT(relative_error(run({.id = "vulkan0,vulkan1", .gpu_layers = 2}, 3), expected), rounding);
  EXPECT_LT(relative_error(run({.id = "vulkan0,vulkan1", .cpu_expert_layers = 3, .proportions = {2, 1}}, 7), expected),
            rounding);
}

}  // namespace
}  // namespace candor::test
