#include "verify/audit.h"

#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "backends/reference/reference.h"
#include "placement/placement.h"
#include "plan/builder.h"

namespace candor::verify {
namespace {

constexpr std::uint32_t width = 32;

// One row in Q8_0.
struct Eighths {
  std::uint16_t scale = 0x3000;
  std::array<std::int8_t, width> weights{};
};

using Matrix = std::array<Eighths, width>;

class NoCache final : public Inspector {
  void poison(ArenaUse /*use*/) override {}
  std::vector<float> read_page(CacheId /*cache*/, std::uint32_t /*kv_head*/, std::uint32_t /*page*/) override {
    return {};
  }
  std::vector<Variant> variants_of(std::size_t /*op_index*/, const Step& /*step*/) override { return {}; }
};

// The stream is (127, 0.5) and the hidden values are (127, 10.5), so both have a step of 1 and a tie. Were the first
// tie to go up, the second would be 10.375 and none. Judges a device that rounds them to 0 and to `hidden`.
double share_of_tolerance(float hidden) {
  Matrix down;
  down[0].weights[0] = 8;
  down[1].weights[1] = -1;
  Matrix up;
  up[0].weights[0] = up[1].weights[1] = 8;
  const std::vector<Tensor> tensors = {
      {"down.weight", WeightType::q8_0, {width, width}, std::as_bytes(std::span(down))},
      {"up.weight", WeightType::q8_0, {width, width}, std::as_bytes(std::span(up))}};
  Builder b(tensors);
  const WeightId ones = b.constant("ones", std::vector<float>(width, 1));
  std::vector<float> bias(width);
  bias[1] = 10.4991F;  // Within the doubt, and further from the middle than the auditor shakes it.
  op::Adapter adapter{b.input(width),
                      b.input(width),
                      ones,
                      ones,
                      1e-6F,
                      b.root().projection("down", width, width),
                      b.root().projection("up", width, width),
                      b.input(width)};
  adapter.down.bias = b.constant("bias", bias);
  Plan plan = b.finish(b.record(adapter, width));
  adapter = std::get<op::Adapter>(plan.ops.back());
  plan.outputs = {adapter.in, adapter.stream, adapter.gated.value, adapter.out};

  const std::shared_ptr<Device> host = reference::make_device();
  const LayerSpan whole{host.get(), 0};
  const StageLayout layout = place(plan, {&whole, 1}, {.capacity = {.rows = 1, .output_rows = 1}}).front();
  Auditor auditor(plan, layout, width);
  const Step step{.tokens = {0}, .output_rows = {0}};
  const auto set = [&](ValueId id, float first, float second) {
    const std::span<float> values = auditor.values(id, step);
    std::ranges::fill(values, 0.0F);
    values[0] = first;
    values[1] = second;
  };
  set(adapter.in, 0, 0);
  set(adapter.stream, 127, 0.5F);
  set(adapter.gated.value, 1, 1);
  const float root_mean_square = std::sqrt((127 * 127 + hidden * hidden) / width);
  set(adapter.out, 127 + 127 / root_mean_square, 0.5F + hidden / root_mean_square);
  const Variant variant{"adapter", "integer-dot", Precision::int8};
  NoCache device;
  return auditor.judge(adapter, step, {&variant, 1}, device).value().share;
}

TEST(Audit, AllowsATieInALaterProductThatATieInTheFirstWouldUndo) {
  EXPECT_LT(share_of_tolerance(10), 1);
  EXPECT_LT(share_of_tolerance(11), 1);
}

TEST(Audit, AllowsNoMoreThanTheTiesExplain) { EXPECT_GT(share_of_tolerance(14), 1); }

}  // namespace
}  // namespace candor::verify
