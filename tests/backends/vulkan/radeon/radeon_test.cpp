// Compiles the pipelines of real models' shapes for real Radeons.
#include <gtest/gtest.h>

#include <cstdlib>

#include "compiler.h"
#include "gpu/plans/plans.h"

namespace candor::gpu {
namespace {

using vulkan::Gpu;
using vulkan::RadeonCompiler;

// Compiling takes long. So the other plans are compiled untuned, and dealt out between the two families of an
// instruction set, unless CANDOR_TEST_EVERY_CHOICE is set.
std::set<Specialization> specializations(const Gpu& gpu, const std::string& family) {
  std::set<Specialization> all = {{Kernel::read, {}, Rung::plain}};
  const auto add = [&](const Plan& plan, bool every_choice) {
    all.merge(specializations_of(plan, gpu.shaders, every_choice));
  };
  for (const Plan& plan : common_plans()) add(plan, true);

  const bool everything = std::getenv("CANDOR_TEST_EVERY_CHOICE") != nullptr;
  bool its_turn = family == "navi10" || family == "navi31";
  for (const Plan& plan : other_plans()) {
    if (its_turn || everything || family == "polaris10") add(plan, everything);
    its_turn = !its_turn;
  }
  // An adapter's steps are the products above. Its own kernel has the most threads, and so the fewest registers.
  for (const WeightTraits& type : weight_types()) {
    for (const Specialization& some : specializations_of(adapter(type.type, 2560), gpu.shaders, everything)) {
      if (some.kernel == Kernel::adapter) all.insert(some);
    }
  }
  return all;
}

class Radeon : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Each, Radeon, testing::Values("polaris10", "navi10", "navi21", "navi31", "gfx1151"),
                         [](const auto& family) { return family.param; });

TEST_P(Radeon, CompilesEveryPipelineWithoutSpilling) {
  // RADV aborts on a name that it does not know.
  if ((GetParam() == "navi31" || GetParam() == "gfx1151") &&
      RadeonCompiler("navi10", RadeonCompiler::Keep::statistics).gpu().properties.driverVersion <
          VK_MAKE_API_VERSION(0, 24, 0, 0)) {
    GTEST_SKIP() << "this family needs Mesa 24 or later; run scripts/install-radv";
  }
  RadeonCompiler compiler(GetParam(), RadeonCompiler::Keep::statistics);
  const Gpu& gpu = compiler.gpu();
  EXPECT_EQ(gpu.shaders.subgroup_size, GetParam() == "polaris10" ? 64U : 32U);

  std::set<const Shader*> compiled;
  const std::set<Specialization> all = specializations(gpu, GetParam());
  for (const Specialization& specialization : all) {
    const auto figures = compiler.statistics(specialization);
    for (const char* const waste : {"Spilled SGPRs", "Spilled VGPRs", "Scratch size"})
      EXPECT_EQ(figures.at(waste), 0) << waste << " in " << name_of(specialization);
    compiled.insert(&shader_of(specialization));
  }
  RecordProperty("pipelines", static_cast<int>(all.size()));
  for (const Shader* shader : runnable_shaders(gpu.shaders))
    EXPECT_TRUE(compiled.contains(shader)) << "no plan uses " << shader->variant.kernel << "." << shader->variant.rung;
}

}  // namespace
}  // namespace candor::gpu
