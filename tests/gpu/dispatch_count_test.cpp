// A GPU idles for microseconds between two dispatches that depend on each other, so decoding must take few.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "backends/vulkan/vulkan.h"
#include "base/units.h"
#include "gpu/lowering.h"
#include "models/model.h"
#include "placement/placement.h"
#include "plan/ranking.h"
#include "support/random_model.h"

namespace candor::gpu {
namespace {

using test::TinyModel;

constexpr std::uint32_t layers = 5;
constexpr std::uint32_t pages = 8192 / page_tokens + 1;
constexpr std::size_t dense_limit = 10;
constexpr std::size_t expert_or_delta_limit = 16;

test::TinyShape shape_for(const std::string& architecture) {
  return {.architecture = architecture,
          .vocabulary = 5000,
          .layers = layers,
          .width = 32,
          .ffn_width = 32,
          .head_width = 32,
          .layer_input_width = 32,
          .types = {WeightType::q4_0, WeightType::q8_0}};
}

Plan plan_of(TinyModel& tiny) {
  Plan plan = build_model(tiny.metadata, tiny.weights.tensors()).plan;
  rank_output(plan);
  return plan;
}

template <class Kind>
bool layer_has(const Plan& plan, std::size_t layer) {
  return std::ranges::any_of(std::span(plan.ops).first(end_of_layer(plan, layer)).subspan(plan.layer_starts[layer]),
                             [](const Op& op) { return std::holds_alternative<Kind>(op); });
}

// Those of one token at depth 8,192, on an imagined Radeon that has no use for quantized activations.
std::vector<Dispatch> decoding(const Plan& plan) {
  const std::shared_ptr<Device> card = vulkan::imagine_card(8 * GiB);
  const LayerSpan whole{card.get(), layers};
  const StageLayout layout = place(plan, {&whole, 1}, {.capacity = {512, 1, 1, pages, pages, 1}}).front();
  const ShaderLimits limits{
      .threads = 1024, .shared_bytes = 64 * KiB, .subgroup_size = 64, .band_threads = 64, .compute_units = 36};
  Choices choices(limits, {});
  return Lowering(plan, layout, limits, choices).dispatches({1, 1, 1, pages, 40});
}

// The first and the last layer have the model's two ends with them, so they count only in the sum.
void expect_few_dispatches(const Plan& plan, std::size_t for_ends) {
  const std::vector<Dispatch> dispatches = decoding(plan);
  std::size_t all_limits = for_ends;
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const bool is_dense = !layer_has<op::Experts>(plan, layer) && !layer_has<op::DeltaScan>(plan, layer);
    const std::size_t limit = is_dense ? dense_limit : expert_or_delta_limit;
    all_limits += limit;
    if (layer == 0 || layer + 1 == layers) continue;
    std::vector<std::string> kernels;
    for (const Dispatch& dispatch : dispatches) {
      if (dispatch.op_index >= plan.layer_starts[layer] && dispatch.op_index < end_of_layer(plan, layer))
        kernels.push_back(shader_of(dispatch.specialization).variant.kernel);
    }
    EXPECT_LE(kernels.size(), limit) << fmt::format("layer {}: {}", layer, fmt::join(kernels, " "));
    testing::Test::RecordProperty(fmt::format("layer{}", layer), static_cast<int>(kernels.size()));
  }
  EXPECT_LE(dispatches.size(), all_limits);
  EXPECT_GT(std::ranges::count(dispatches, Kernel::attention_merge,
                               [](const Dispatch& some) { return some.specialization.kernel; }),
            0)
      << "a long context must be split, and its merge counted";
}

// The embedding, two selections of rows, a norm, the logits, their cap, and two passes to rank them.
constexpr std::size_t ends = 8;

TEST(DispatchCount, IsWithinTheLimitForEveryArchitecture) {
  for (const std::string& architecture : test::tiny_architectures()) {
    SCOPED_TRACE(architecture);
    TinyModel tiny(shape_for(architecture));
    if (!is_embedding_model(tiny.metadata) && architecture != "gemma4") expect_few_dispatches(plan_of(tiny), ends);
  }
}

class Gemma4DispatchCount : public testing::Test {
 protected:
  void drop_layer_embeddings() {
    tiny.metadata.set_count("gemma4.embedding_length_per_layer_input", 0);
    std::erase_if(tiny.weights.tensors(), [](const Tensor& tensor) {
      return std::ranges::any_of(std::array{"per_layer_", ".inp_gate.", ".proj.", ".post_norm."},
                                 [&](const char* part) { return tensor.name.find(part) != std::string::npos; });
    });
  }

  TinyModel tiny{shape_for("gemma4")};
};

TEST_F(Gemma4DispatchCount, IsWithinTheLimitWhenDense) {
  drop_layer_embeddings();
  expect_few_dispatches(plan_of(tiny), ends);
}

TEST_F(Gemma4DispatchCount, IsWithinTheLimitWithEmbeddingsForEachLayer) {
  // Before the first layer they are looked up, projected and normed.
  expect_few_dispatches(plan_of(tiny), ends + 3);
}

TEST_F(Gemma4DispatchCount, IsWithinTheLimitWithExperts) {
  drop_layer_embeddings();
  tiny.metadata.set_count("gemma4.expert_count", 5);
  tiny.metadata.set_count("gemma4.expert_used_count", 2);
  for (std::uint32_t layer = 0; layer < layers; ++layer) {
    const auto name = [&](const char* part) { return fmt::format("blk.{}.{}", layer, part); };
    tiny.weights.add_matrix(name("ffn_gate_inp"), WeightType::f32, 5, 32);
    tiny.weights.add_stack(name("ffn_gate_up_exps"), WeightType::q4_0, 5, 64, 32);
    tiny.weights.add_stack(name("ffn_down_exps"), WeightType::q8_0, 5, 32, 32);
    for (const char* vector :
         {"ffn_gate_inp.scale", "pre_ffw_norm_2.weight", "post_ffw_norm_1.weight", "post_ffw_norm_2.weight"})
      tiny.weights.add_vector(name(vector), 32, 1);
  }
  expect_few_dispatches(plan_of(tiny), ends);
}

}  // namespace
}  // namespace candor::gpu
