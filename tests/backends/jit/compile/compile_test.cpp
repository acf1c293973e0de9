// Compiles the kernels of real models' shapes with the real hiprtc and NVRTC, for chips that are not there.
#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "backends/jit/code_cache.h"
#include "backends/jit/module_compiler.h"
#include "code_object.h"
#include "gpu/plans/plans.h"

namespace candor::jit {
namespace {

using gpu::Kernel;
using gpu::Rung;
using gpu::Specialization;

const std::vector<std::string> chips = {"gfx1010", "gfx1030", "gfx1100", "gfx1150",
                                        "gfx1151", "gfx1201", "gfx906",  "sm_90"};
constexpr std::size_t rdna_chips = 6;

// Compiling takes long. So each chip compiles every rung of every kernel once, and attention over wide heads. The other
// shapes and weight types are dealt out among the RDNA chips, unless CANDOR_TEST_EVERY_CHOICE is set.
std::set<Specialization> specializations(const gpu::ShaderLimits& limits, std::size_t chip) {
  const bool everything = std::getenv("CANDOR_TEST_EVERY_CHOICE") != nullptr;
  std::set<Specialization> all = {{Kernel::read, {}, Rung::plain}};
  if (limits.multipliers.integer_dot) {
    // A tile of dots that is apt to run out of registers: gated, 128 tokens wide, with a grid and two scales.
    const auto type = static_cast<std::uint32_t>(WeightType::iq2_s);
    all.insert({Kernel::matmul, {type, type, 0, 3584, 0, 128, 0, 0, 0, 0, 1}, Rung::integer_dot});
  }
  std::set<const gpu::Shader*> reached;
  std::size_t turn = 0;
  const auto deal = [&](const Plan& plan, bool every_choice) {
    for (const Specialization& some : gpu::specializations_of(plan, limits, every_choice)) {
      // These come nearest to running out of registers.
      const bool is_large = some.kernel == Kernel::attention && some.constants[0] >= 256;
      if (reached.insert(&shader_of(some)).second || everything || is_large || ++turn % rdna_chips == chip)
        all.insert(some);
    }
  };
  for (const Plan& plan : gpu::common_plans()) deal(plan, true);
  for (const Plan& plan : gpu::other_plans()) deal(plan, everything);
  return all;
}

void expect_its_instructions(const test::CodeObject& object, const Specialization& specialization) {
  const Rung rung = specialization.rung.value();
  const Kernel kernel = specialization.kernel;
  EXPECT_EQ(object.scratch_bytes, 0);
  EXPECT_EQ(object.count("v_wmma_f32_16x16x16_f16") > 0, rung == Rung::cooperative_matrix);
  EXPECT_EQ(object.count("v_wmma_i32_16x16x16_iu8") > 0, rung == Rung::cooperative_int8);
  EXPECT_EQ(object.count("v_dot4") > 0, rung == Rung::integer_dot);
  EXPECT_TRUE(rung != Rung::subgroup || kernel == Kernel::matvec || kernel == Kernel::rope_store ||
              object.count("ds_bpermute") > 0);
  // A flat access could be to either kind of memory, and waits for both.
  EXPECT_EQ(object.count("flat_"), 0);
}

class Chip : public testing::TestWithParam<std::size_t> {};

INSTANTIATE_TEST_SUITE_P(Each, Chip, testing::Range<std::size_t>(0, chips.size()),
                         [](const auto& chip) { return chips[chip.param]; });

TEST_P(Chip, CompilesEveryKernel) {
  const std::string& chip = chips[GetParam()];
  const Architecture architecture(chip.starts_with("gfx") ? Api::hip : Api::cuda, chip);
  const Library library =
      Library::open(architecture.is_amd ? COMPILERS "libhiprtc.so.6" : COMPILERS "libnvrtc.so.12").value();
  // gfx906 has waves of 64, and is compiled for as it is before ROCm 6.3: with hiprtc's own header.
  const std::uint32_t wave = chip == "gfx906" ? 64 : 32;
  const ModuleCompiler compiler(library, architecture, wave == 64 ? 60'000'000 : 60'300'000);
  const CodeCache cache({.name = chip, .compiler = compiler.stamp()});
  const gpu::ShaderLimits limits{
      1024, architecture.is_amd ? 65536U : 49152U, wave, wave, 32, architecture.multipliers()};

  std::set<const gpu::Shader*> compiled;
  const std::set<Specialization> all = specializations(limits, GetParam());
  for (const Specialization& specialization : all) {
    SCOPED_TRACE(name_of(specialization));
    const std::string source = translate(specialization, {wave, architecture.fragments()}).source;
    const std::string code = cache.find_or(source, [&] { return compiler.compile(source); });
    compiled.insert(&shader_of(specialization));
    ASSERT_TRUE(code.starts_with("\177ELF"));
    if (!architecture.is_amd) continue;
    const test::CodeObject object(code, chip);
    expect_its_instructions(object, specialization);
    if (std::getenv("CANDOR_TEST_LISTING") == nullptr) continue;
    std::cout << name_of(specialization) << ": " << object.vector_registers << " registers";
    for (const char* kind : {"v_", "v_dot4", "v_wmma", "s_load", "global_load", "ds_"})
      std::cout << ", " << object.count(kind) << " " << kind;
    std::cout << '\n' << std::flush;
  }
  std::cout << all.size() << " kernels compiled for " << chip << '\n';
  for (const gpu::Shader* shader : runnable_shaders(limits))
    EXPECT_TRUE(compiled.contains(shader)) << "no plan uses " << shader->variant.kernel << "." << shader->variant.rung;
}

}  // namespace
}  // namespace candor::jit
