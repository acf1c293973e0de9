#include "plans.h"

#include <fmt/format.h>

#include "backends/vulkan/vulkan.h"
#include "placement/placement.h"
#include "plan/builder.h"
#include "plan/ranking.h"

namespace candor::gpu {

Plan projection(WeightType type, std::uint32_t columns, std::uint32_t rows, bool gated) {
  const std::vector<Tensor> tensors = {{"a.weight", type, {columns, rows}}};
  Builder b(tensors);
  const Projection matrix = b.root().projection("a", columns, rows);
  if (gated) return b.finish(b.record(op::GatedMatMul{.in = b.input(columns), .gate = matrix, .up = matrix}, rows));
  return b.finish(b.record(op::MatMul{.in = b.input(columns), .segments = {matrix}}, rows));
}

Plan projections(WeightType first, WeightType second, std::uint32_t columns) {
  const std::vector<Tensor> tensors = {{"a.weight", first, {columns, 512}}, {"b.weight", second, {columns, 512}}};
  Builder b(tensors);
  const Value in = b.root().embed("a", 512, columns);
  const Projection one = b.root().projection("a", columns, 512);
  const Projection other = b.root().projection("b", columns, 512);
  b.matmul(in, {one, other});
  return b.finish(b.record(op::GatedMatMul{.in = in, .gate = one, .up = other}, 512));
}

Plan attention(std::uint32_t group, std::uint32_t head_width, CacheType type) {
  Builder b({});
  const WeightId ones = b.constant("ones", std::vector<float>(head_width, 1));
  const std::uint32_t width = 4 * (group + 2) * head_width;
  const op::Norm norm{.in = b.input(width), .scale = b.constant("scale", std::vector<float>(width, 1))};
  op::RopeStore store{.in = b.record(norm, width),
                      .rope = Rope{group % 2 == 0 ? RopePairs::adjacent : RopePairs::halves, head_width, ones},
                      .cache = b.cache({4, head_width, 0, type, type})};
  if (group > 3) store.norm = {ones, ones};
  const Value queries = b.record(store, 4 * group * head_width);
  op::Attention attend{.in = queries, .cache = store.cache};
  if (head_width == 64) attend.sinks = ones;
  return b.finish(b.record(attend, queries.width()));
}

Plan experts(WeightType type, std::uint32_t count, std::uint32_t chosen, std::uint32_t width, Activation activation) {
  const std::vector<Tensor> tensors = {{"in.weight", type, {width, 768, count}},
                                       {"out.weight", type, {768, width, count}}};
  Builder b(tensors);
  const ExpertProjection in = b.root().experts("in", width, 768, count);
  const ExpertProjection out = b.root().experts("out", 768, width, count);
  return b.finish(b.record(op::Experts{b.input(width), b.input(count), chosen, in, in, out, activation}, width));
}

Plan adapter(WeightType type, std::uint32_t width) {
  const std::vector<Tensor> tensors = {{"down.weight", type, {width, 256}}, {"up.weight", type, {256, width}}};
  Builder b(tensors);
  const Projection down = b.root().projection("down", width, 256);
  const Projection up = b.root().projection("up", 256, width);
  const WeightId ones = b.constant("ones", std::vector<float>(width, 1));
  const Value adapted =
      b.record(op::Adapter{b.input(width), b.input(width), ones, ones, 0, down, up, b.input(256)}, width);
  return b.finish(b.record(op::Norm{.in = adapted, .scale = ones}, width));
}

Plan delta_net(std::uint32_t head_width) {
  Builder b({});
  const std::uint32_t width = 3 * 16 * head_width;
  const WeightId ones = b.constant("ones", std::vector<float>(head_width, 1));
  const Value gates = b.input(16);
  const Value convolved = b.record(op::CausalConvolution{b.input(width), 4, ones, b.state(1)}, width);
  const Value scanned =
      b.record(op::DeltaScan{convolved, gates, gates, ones, ones, 16, head_width, head_width, b.state(1)}, width / 3);
  const Value normed = b.record(op::Norm{.in = scanned, .scale = ones, .centred = true, .bias = ones}, width / 3);
  return b.finish(b.activate(Activation::exact_gelu, normed));
}

Plan ranking(std::uint32_t vocabulary) {
  Builder b({});
  Plan plan = b.finish(b.input(vocabulary));
  rank_output(plan);
  return plan;
}

std::vector<Plan> common_plans() {
  return {projections(WeightType::q4_k, WeightType::q6_k, 18944),
          attention(7, 128),
          attention(4, 256, CacheType::q8_0),
          experts(WeightType::mxfp4, 32, 4, 2880, Activation::clamped_silu),
          adapter(WeightType::q4_k, 2560),
          delta_net(128),
          ranking(151'936)};
}

std::vector<Plan> other_plans() {
  std::vector<Plan> plans;
  for (const WeightTraits& type : weight_types()) plans.push_back(projections(type.type, type.type, 3584));
  plans.push_back(projections(WeightType::q5_0, WeightType::q8_0, 576));
  for (const std::uint32_t group : {1, 2, 3, 4, 5, 6, 8, 16}) plans.push_back(attention(group, 128));
  for (const std::uint32_t head_width : {64, 80, 256, 512}) plans.push_back(attention(3, head_width));
  plans.push_back(attention(8, 64));
  for (const std::uint32_t head_width : {64, 128, 512}) plans.push_back(attention(4, head_width, CacheType::q8_0));
  for (const std::uint32_t head_width : {64, 128, 256, 512}) plans.push_back(attention(4, head_width, CacheType::q4_0));
  plans.push_back(experts(WeightType::q4_k, 128, 8, 2048, Activation::silu));
  plans.push_back(experts(WeightType::q8_0, 8, 2, 2816, Activation::gelu));
  plans.push_back(adapter(WeightType::f32, 2560));
  plans.push_back(delta_net(256));
  return plans;
}

StageLayout lay_out(const Plan& plan) {
  const std::shared_ptr<Device> device = vulkan::imagine_card(8 * GiB);
  const LayerSpan whole{device.get(), 0};
  return place(plan, {&whole, 1}, {.capacity = {512, 512, 1, 128, 0, 2}}).front();
}

void for_each_choice(const ShaderLimits& limits,
                     const std::function<void(Choices&, const std::string& departure)>& lower) {
  std::set<std::pair<std::string, std::string>> tried;
  std::vector<Variant> excluded;
  std::string without;
  for (const Rung rung :
       {Rung::cooperative_matrix, Rung::cooperative_int8, Rung::integer_dot, Rung::subgroup, Rung::plain}) {
    const std::size_t excluded_before = excluded.size();
    std::vector<Variant> next_excluded = excluded;
    for (const Shader* shader : runnable_shaders(limits)) {
      if (shader->rung == rung) next_excluded.push_back(shader->variant);
    }
    if (next_excluded.size() == excluded_before) continue;

    // A winner may bring problems of its own, so the list grows as it is worked through.
    std::vector<std::pair<Winners, std::string>> open = {{{}, without}};
    for (std::size_t index = 0; index < open.size(); ++index) {
      const auto [winners, departure] = open[index];
      Choices choices(limits, excluded, winners);
      lower(choices, departure);
      for (const auto& [problem, candidates] : choices.problems()) {
        for (const std::string& candidate : candidates) {
          if (!tried.emplace(without + problem, candidate).second || candidate == candidates.front()) continue;
          open.emplace_back(winners, candidate).first[problem] = candidate;
        }
      }
    }
    excluded = std::move(next_excluded);
    without = "without " + std::string(excluded.back().rung);
  }
}

std::set<Specialization> specializations_of(const Plan& plan, const ShaderLimits& limits, bool every_choice) {
  const StageLayout layout = lay_out(plan);
  std::set<Specialization> all;
  for_each_choice(limits, [&](Choices& choices, const std::string& departure) {
    if (every_choice || departure.empty()) all.merge(Lowering(plan, layout, limits, choices).specializations());
  });
  return all;
}

std::string name_of(const Specialization& specialization) {
  const Variant& variant = shader_of(specialization).variant;
  return fmt::format("{}.{}({})", variant.kernel, variant.rung, fmt::join(specialization.constants, " "));
}

}  // namespace candor::gpu
