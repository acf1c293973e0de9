#include "verify/specimen.h"

#include <algorithm>
#include <cmath>

#include "plan/builder.h"
#include "plan/ranking.h"
#include "quant/decode.h"

namespace candor::verify {
namespace {

constexpr std::uint32_t width = 256;
constexpr std::uint32_t heads = 4;
constexpr std::uint32_t head_width = width / heads;
constexpr std::uint32_t experts = 6;
constexpr std::uint32_t tokens = 300;

// Random bits, drawn until their scales happen to be like a model's. This needs to know nothing of a type's layout.
std::vector<std::byte> random_block(const WeightTraits& type, std::mt19937& random) {
  std::vector<std::byte> block(type.block_bytes);
  std::vector<float> weights(type.block_weights);
  const auto within = [&](float limit) {
    return std::ranges::all_of(weights, [=](float weight) { return std::fabs(weight) < limit; });
  };
  do {
    for (std::byte& byte : block) byte = static_cast<std::byte>(random());
    decode(type.type, block, weights);
  } while (!within(0.25F) || within(0.01F));
  return block;
}

Value attention(Builder& b, Value x, const KvCache& shape) {
  b.begin_layer();
  const WeightId scale = b.constant("head norm", std::vector<float>(head_width, 1.5F));
  const CacheId cache = b.cache(shape);
  const op::RopeStore store{.in = b.root().linear(x, "wide", 3 * width),
                            .norm = HeadNorm{scale, scale, 1e-6F},
                            .rope = Rope{RopePairs::halves, 8, b.constant("frequencies", {1, 0.1F, 0.01F, 0.001F})},
                            .cache = cache};
  return b.record(op::Attention{b.record(store, width), cache, 0.125F, scale}, width);
}

Value delta_net(Builder& b, Value x) {
  b.begin_layer();
  const Value wide = b.root().linear(x, "wide", 3 * width);
  const WeightId filters = b.weight("filters.weight", {3 * width, 4}, WeightUse::vector);
  const WeightId rates = b.constant("decay rates", std::vector<float>(heads, -0.1F));
  const Value convolved = b.record(op::CausalConvolution{wide, 4, filters, b.state(3 * 3 * width)}, 3 * width);
  const op::DeltaScan scan{
      convolved,  wide.columns(0, heads),     wide.columns(heads, heads), rates, rates, heads, head_width,
      head_width, b.state(width * head_width)};
  return b.activate(Activation::sigmoid, x, b.record(scan, width));
}

Value feed_forward(Builder& b, Value x) {
  const Scope model = b.root();
  const WeightId ones = b.constant("norm", std::vector<float>(width, 1));
  const Value normed = b.record(op::Norm{x, ones, 1e-6F}, width);
  const Projection half = model.projection("Q4_K", width, width);
  const Value hidden = b.record(op::GatedMatMul{normed, half, half}, width);
  const ExpertProjection stack = model.experts("experts", width, width, experts);
  x += b.record(op::Experts{hidden, normed.columns(0, experts), 2, stack, stack, stack}, width);
  return b.record(op::Adapter{hidden, x, ones, ones, 1e-6F, half, half, normed}, width);
}

}  // namespace

void Specimen::add(const std::string& name, WeightType type, const std::vector<std::uint64_t>& shape) {
  std::vector<std::vector<std::byte>> blocks(61);
  for (std::vector<std::byte>& block : blocks) block = random_block(traits(type), random_);
  Tensor& tensor = tensors_.emplace_back(Tensor{.name = name + ".weight", .type = type, .shape = shape});
  std::vector<std::byte>& bytes = bytes_.emplace_back();
  while (bytes.size() < tensor.rows() * tensor.row_bytes())
    std::ranges::copy(blocks[random_() % blocks.size()], std::back_inserter(bytes));
  tensor.data = bytes;
}

Specimen::Specimen() {
  add("tokens", WeightType::q8_0, {width, tokens});
  add("wide", WeightType::q4_k, {width, 3 * width});
  add("filters", WeightType::f32, {3 * width, 4});
  add("experts", WeightType::mxfp4, {width, width, experts});
  for (const WeightTraits& type : weight_types()) add(std::string(type.name), type.type, {width, width});

  Builder b(tensors_);
  const Value embedded = b.root().embed("tokens", tokens, width);
  for (const WeightTraits& type : weight_types()) b.root().linear(embedded, type.name, width);
  Value x = feed_forward(b, attention(b, embedded, {heads, head_width}));
  x = feed_forward(b, delta_net(b, x));
  plan_ = b.finish(attention(b, x, {heads, head_width, 100, CacheType::q8_0, CacheType::q4_0}));
  rank_output(plan_);
}

}  // namespace candor::verify
