#include "engine/memory_plan.h"

#include <gtest/gtest.h>

#include <cstdlib>
#include <set>

#include "base/strings.h"
#include "base/units.h"
#include "engine/cards.h"
#include "engine/fixture.h"
#include "engine/stored_settings.h"
#include "support/expect_error.h"
#include "support/variables.h"

namespace candor::test {
namespace {

class MemoryPlan : public EngineFixture {
 protected:
  explicit MemoryPlan(const std::string& architecture = "llama") {
    tiny = TinyModel({.architecture = architecture,
                      .vocabulary = 50,
                      .layers = 8,
                      .width = 64,
                      .ffn_width = 256,
                      .head_width = 32,
                      .context = 100'000});
  }

  LoadPlan plan(const DeviceList& list, EngineSettings settings) {
    settings.batch_rows = 16;
    settings.output_rows = 16;
    settings.stored_as = "/my models/tiny.gguf";
    return plan_load(file(), settings, choose_devices(list, settings.devices));
  }

  // On one card.
  std::uint64_t needs(std::uint32_t context) {
    return plan(machine({card(GiB)}), {.context = context}).uses[0].total_bytes();
  }

  // "cpu:2+3 vulkan0:6": layers, and layers whose experts are guests.
  static std::string shape(const LoadPlan& load) {
    std::vector<std::string> words;
    words.reserve(load.uses.size());
    for (const DeviceUse& use : load.uses) {
      words.push_back(fmt::format("{}:{}{}", use.device->info().id, use.layers,
                                  use.guest_expert_layers == 0 ? "" : fmt::format("+{}", use.guest_expert_layers)));
    }
    return join(words, " ");
  }

  Logits logits(LoadPlan load) {
    std::uint64_t planned_bytes = 0;
    for (const DeviceUse& use : load.uses) planned_bytes += use.total_bytes() - use.reserve_bytes;
    Engine engine(file(), std::move(load));
    EXPECT_EQ(planned_bytes, engine.allocated_bytes(ArenaUse::weights) + engine.allocated_bytes(ArenaUse::cache) +
                                 engine.allocated_bytes(ArenaUse::work));
    return feed(engine, prompt);
  }
};

TEST_F(MemoryPlan, WhatTheUserSpellsOutNeedsNoPermission) {
  const DeviceList list = machine({card(GiB), card(GiB)});
  EXPECT_EQ(shape(plan(list, {.devices = {.gpu_layers = 999}})), "vulkan0:8");
  EXPECT_EQ(shape(plan(list, {.devices = {.gpu_layers = 3}})), "cpu:5 vulkan0:3");
  EXPECT_EQ(shape(plan(list, {.devices = {.id = "vulkan0", .gpu_layers = 0}})), "cpu:8");
  EXPECT_EQ(shape(plan(list, {.devices = {.id = "vulkan1,vulkan0"}})), "vulkan1:4 vulkan0:4");
  EXPECT_EQ(shape(plan(list, {.devices = {.proportions = {3, 1}}})), "vulkan0:6 vulkan1:2");
  EXPECT_EQ(shape(plan(list, {.devices = {.gpu_layers = 4, .proportions = {100, 1}}})), "cpu:4 vulkan0:3 vulkan1:1");
  EXPECT_TRUE(plan(list, {.devices = {.gpu_layers = 3}}).notices.empty());
  EXPECT_EQ(plan(list, {.devices = {.cpu_expert_layers = 3}}).notices.size(), 1);
}

TEST_F(MemoryPlan, ARefusalOffersSettingsThatFit) {
  const DeviceList list = machine({card(needs(4096))});
  EXPECT_EQ(plan(list, {.context = 4096}).context, 4096);
  try {
    plan(list, {.context = 8192});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.cause(), "this model with a 8192-token context needs 18 MiB; Card has 10 MiB free");
    EXPECT_TRUE(error.remedy().starts_with("weights 2 MiB, KV cache 16 MiB, scratch and reserve "));
    EXPECT_EQ(error.remedy().substr(error.remedy().find('\n') + 1),
              "-c 4096                      fits\n"
              "-c 7680 --cache-type q8_0    fits\n"
              "--allow split                runs 4 of 8 layers on the CPU, about 5x slower\n"
              "to keep a choice: `candor config '/my models/tiny.gguf' -c 4096` or `candor config --allow split`");
  }
  EXPECT_EQ(plan(list, {.model = {CacheType::q8_0, CacheType::q8_0}, .context = 7680}).context, 7680);
  EXPECT_ERROR(plan(list, {.model = {CacheType::q8_0, CacheType::q8_0}, .context = 7936}), "-c 7680");
  EXPECT_ERROR(plan(list, {.context = 5000}), "\n  --cache-type q8_0 ");
  EXPECT_ERROR(plan(machine({card(KiB)}), {}), "--allow cpu");
  EXPECT_ERROR(plan(machine({card(KiB)}, KiB), {}), "smaller model");
  EXPECT_ERROR(plan(machine({{.kind = DeviceKind::discrete_gpu, .total_bytes = MiB}}), {}), "1 MiB in all");
}

TEST_F(MemoryPlan, EachSubstitutionNeedsItsOwnPermissionAndIsReported) {
  const DeviceList list = machine({card(needs(4096))});
  const auto outcome = [&](Allowed allowed, std::uint32_t context = 8192) {
    const LoadPlan load = plan(list, {.devices = {.allowed = allowed}, .context = context});
    return fmt::format("{} {} {}", shape(load), load.context, join(load.notices, "|"));
  };
  EXPECT_EQ(outcome({.split = true}),
            "cpu:4 vulkan0:4 8192 this model does not fit Card; as allowed, the CPU runs 4 of 8 layers");
  EXPECT_EQ(outcome({.cpu = true}),
            "cpu:8 8192 this model does not fit Card; as allowed, the CPU runs the whole model");
  EXPECT_EQ(outcome({.smaller_context = true}),
            "vulkan0:8 4096 a context of 8192 tokens does not fit; as allowed, it is 4096");
  EXPECT_EQ(outcome({true, true, true}, 200'000),
            "vulkan0:8 4096 a context of 200000 tokens does not fit; as allowed, it is 4096");
  EXPECT_EQ(outcome({true, true, true}, 1000), "vulkan0:8 1000 ");
  EXPECT_ERROR(outcome({.split = true}, 200'000), "candor config --allow split,smaller-context");
  EXPECT_ERROR(
      plan(list,
           {.devices = {.allowed = Allowed{.smaller_context = true}}, .context = 8192, .needs_whole_context = true}),
      "needs");
}

TEST_F(MemoryPlan, AModelIsSpreadOnlyOverDiscreteCardsAndOnlyIfItMustBe) {
  const std::uint64_t whole = needs(8192);
  const DeviceInfo apu{.kind = DeviceKind::integrated_gpu, .free_bytes = GiB};
  const DeviceList list = machine({card(whole * 3 / 10), apu, card(whole * 8 / 10), card(whole / 5)});
  EXPECT_EQ(shape(plan(list, {.context = 2048})), "vulkan2:8");
  EXPECT_EQ(shape(plan(list, {})), "vulkan2:8");
  const LoadPlan spread = plan(list, {.context = 8192});
  EXPECT_EQ(shape(spread), "vulkan2:6 vulkan0:2");
  EXPECT_EQ(spread.notices.size(), 1);
  EXPECT_ERROR(plan(list, {.devices = {.one_gpu = true}, .context = 8192}), "--allow split");
  EXPECT_ERROR(plan(list, {.context = 16384}), "vulkan3: weights");
}

TEST_F(MemoryPlan, AnApuAndTheCpuCannotBothHaveTheSystemsMemory) {
  const EngineSettings halves{.devices = {.gpu_layers = 4}, .context = 8192};
  const LoadPlan load = plan(machine({card(GiB)}), halves);
  const std::uint64_t host_bytes = load.uses[0].total_bytes() + load.uses[1].total_bytes() / 2;
  DeviceInfo apu{.kind = DeviceKind::integrated_gpu, .free_bytes = GiB + host_bytes, .shared_bytes = host_bytes};
  EXPECT_TRUE(plan(machine({apu}, host_bytes), halves).fits());
  apu.free_bytes = host_bytes;
  EXPECT_ERROR(plan(machine({apu}, host_bytes), halves), "on cpu");
}

TEST_F(MemoryPlan, TheCardThatWasChosenIsExpectedNextTime) {
  const TemporaryFolder home;
  test::set_variable("CANDOR_HOME", home.path().string());
  const auto load = [&](const DeviceList& list, const DeviceRequest& request = {}) {
    const EngineSettings settings = with_stored_settings({.devices = request, .context = 256});
    const DeviceChoice choice = choose_devices(list, settings.devices);
    remember_gpus(plan_load(file(), settings, choice), settings.devices, choice);
  };
  const DeviceInfo apu{.kind = DeviceKind::integrated_gpu, .uuid = "a1"};
  load(machine({apu}));
  load(machine({apu, card(GiB, "0000:03:00.0")}));
  load(machine({apu}), {.id = "vulkan0"});
  load(machine({apu}), {.allowed = Allowed{.cpu = true}});
  EXPECT_ERROR(load(machine({apu})), "Card (0000:03:00.0), which was used last time, is gone");
  EXPECT_TRUE(forget_used_gpus());
  load(machine({apu}));
  EXPECT_ERROR(load(machine({})), "Card (a1)");
  test::set_variable("CANDOR_HOME", "");
}

class ExpertPlan : public MemoryPlan {
 protected:
  ExpertPlan() : MemoryPlan("gpt-oss") {}
};

TEST_F(ExpertPlan, ADevicesManyStagesNeedNoMoreScratchThanOne) {
  const DeviceList list = machine({card(GiB)});
  const std::uint64_t one_stage = plan(list, {.context = 256}).uses[0].scratch_bytes;
  const LoadPlan load = plan(list, {.devices = {.cpu_expert_layers = 8}, .context = 256});
  EXPECT_EQ(load.layouts.size(), 17);
  for (const DeviceUse& use : load.uses) EXPECT_LE(use.scratch_bytes, one_stage);

  std::vector<std::shared_ptr<int>> held;
  std::set<const int*> distinct;
  for (const StageLayout& layout : load.layouts) {
    for (const Arena& arena : layout.arenas) {
      if (arena.use == ArenaUse::work) distinct.insert(held.emplace_back(arena.obtain<int>()).get());
    }
  }
  EXPECT_EQ(distinct.size(), 2);
}

TEST_F(ExpertPlan, ASplitMovesExpertsFirstAndKeepsTheLogits) {
  const std::uint64_t whole = needs(256);
  const EngineSettings split{.devices = {.allowed = Allowed{.split = true}}, .context = 256};
  const Logits expected = logits(plan(machine({card(whole)}), split));

  LoadPlan some = plan(machine({card(whole * 3 / 4)}), split);
  EXPECT_EQ(shape(some), "vulkan0:8 cpu:0+3");
  EXPECT_EQ(logits(std::move(some)), expected);

  LoadPlan most = plan(machine({card(whole / 16)}), split);
  EXPECT_GT(most.uses[0].layers, 0);
  EXPECT_EQ(most.uses[0].layers + most.uses[0].guest_expert_layers, 8);
  EXPECT_EQ(logits(std::move(most)), expected);

  LoadPlan named = plan(machine({card(GiB), card(GiB)}),
                        {.devices = {.id = "vulkan0,vulkan1", .cpu_expert_layers = 99}, .context = 256});
  EXPECT_EQ(shape(named), "vulkan0:4 cpu:0+8 vulkan1:4");
  EXPECT_TRUE(named.notices.empty());
  EXPECT_EQ(logits(std::move(named)), expected);
}

}  // namespace
}  // namespace candor::test
