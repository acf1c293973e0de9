#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "base/function_ref.h"
#include "plan/activation.h"

// The ops that a plan is made of. They are coarse and already fused, so that no back end has to rediscover a fusion.
// Values are fp32 and row-major, [rows, width]. An op's output never overlaps one of its inputs.
namespace candor {

enum class ValueId : std::uint32_t {};
enum class WeightId : std::uint32_t {};
enum class CacheId : std::uint32_t {};
enum class StateId : std::uint32_t {};

// Adjacent columns of a value, so that one matmul can feed several ops.
struct Columns {
  ValueId value{};
  std::uint32_t first = 0;
  std::uint32_t count = 0;
};

// factor * in * matrix^T + bias, for a matrix of [outputs, inputs].
struct Projection {
  WeightId matrix{};
  std::optional<WeightId> bias;
  float factor = 1;
};

// A Projection for each expert.
struct ExpertProjection {
  WeightId matrices{};              // [experts, outputs, inputs]
  std::optional<WeightId> biases;   // [experts * outputs]
  std::optional<WeightId> factors;  // [experts]
};

// Which two dimensions of a head turn together: (2i, 2i + 1), or (i, i + dimensions / 2).
enum class RopePairs { adjacent, halves };

// Pair i of a head at `position` turns by the fp32 product position * frequencies[i] and is scaled by `magnitude`.
// Every kind of context scaling is folded into those two. Dimensions from `dimensions` on pass through.
struct Rope {
  RopePairs pairs = RopePairs::adjacent;
  std::uint32_t dimensions = 0;
  WeightId frequencies{};  // [dimensions / 2], radians per position
  float magnitude = 1;
};

// An RMS norm over each query head and each key head, before the rotation.
struct HeadNorm {
  WeightId query_scale{}, key_scale{};  // [head_width]
  float epsilon = 0;
  bool values = false;  // Value heads are normed too, without a scale.
};

// Which row of a table belongs to a row of the step.
enum class Lookup { token, position, first };

// How the rows of a sequence's run, up to an output row, become one.
enum class Pooling { last, first, mean };

namespace op {

// out = factor * table[lookup] + residual
struct Embed {
  WeightId table{};
  Lookup lookup = Lookup::token;
  float factor = 1;
  std::optional<ValueId> residual;
  ValueId out{};
};

// out = (x / sqrt(mean(x^2) + epsilon) * scale + bias + residual) * factor. A row is normed in parts as wide as
// `scale`; x is such a part, less its mean if `centred`. With `gates`, the result is multiplied by their silu.
struct Norm {
  ValueId in{};
  WeightId scale{};
  float epsilon = 0;
  bool centred = false;
  std::optional<WeightId> bias;  // As wide as `scale`.
  std::optional<ValueId> residual;
  float factor = 1;
  std::optional<Columns> gates;
  ValueId out{};
};

// out = stretch * activation(in / stretch, gated). An `in` of one column serves every column.
struct Activate {
  Columns in;
  std::optional<Columns> gated;
  Activation activation = Activation::silu;
  float stretch = 1;
  ValueId out{};
};

// out = the segments' results side by side, + residual. Segments may differ in weight type.
struct MatMul {
  ValueId in{};
  std::vector<Projection> segments;
  std::optional<ValueId> residual;
  ValueId out{};
};

// out = activation(gate(in), up(in)). The two may differ in weight type.
struct GatedMatMul {
  ValueId in{};
  Projection gate, up;
  Activation activation = Activation::silu;
  ValueId out{};
};

// Each row goes to the `chosen` experts with the highest scores; of equals, the earlier. With `shares` the softmax of
// those scores alone, out = residual + the sum of share * down(activation(gate(in), up(in))). If a score is NaN, so is
// the row.
struct Experts {
  static constexpr std::uint32_t max_experts = 1024;
  static constexpr std::uint32_t max_chosen = 32;

  ValueId in{};
  Columns scores;  // One for each expert.
  std::uint32_t chosen = 0;
  ExpertProjection gate, up, down;
  Activation activation = Activation::silu;
  std::optional<ValueId> residual;
  ValueId out{};
};

// Adds a branch to the residual stream, and then a bottleneck that the stream itself feeds. With RMS norms:
//
//   x = stream + norm(in) * in_scale
//   out = (x + norm(up(activation(down(x), gated))) * out_scale) * factor
//
// As five ops, a GPU would spend longer waiting between them than in them.
struct Adapter {
  ValueId in{}, stream{};
  WeightId in_scale{}, out_scale{};  // [width]
  float epsilon = 0;
  Projection down, up;
  Columns gated;  // One for each row of `down`.
  Activation activation = Activation::gelu;
  float factor = 1;
  ValueId out{};
};

// A row of `in` starts with its queries, keys and values, (heads + 2 * kv_heads) * head_width columns. Norms and turns
// the queries and keys, stores keys and values in the cache, and gives the queries, [rows, heads * head_width].
//
// For a cache of quantized keys, queries and keys then pass through mix_group() of device/cache_rounding.h.
struct RopeStore {
  ValueId in{};
  std::optional<HeadNorm> norm;
  std::optional<Rope> rope;
  CacheId cache{};
  bool queries_only = false;  // `in` has no keys and values: an earlier layer has stored them.
  ValueId out{};
};

// Attention of the queries `in` over their own sequence's pages: softmax(scale * q K^T) V. Query head h reads KV head
// h / (heads / kv_heads). A query sees its own position and those before, within the cache's window if that has one.
struct Attention {
  ValueId in{};
  CacheId cache{};
  float scale = 1;
  std::optional<WeightId> sinks;  // [heads]: one more score in each softmax, not scaled, whose value is 0.
  bool causal = true;             // If not, a query sees to the end of its run. The cache then has no window.
  std::optional<Columns> gates;   // The result is multiplied by their sigmoid.
  ValueId out{};
};

// out[t] = silu(sum over j of filters[j] * in[t - (taps - 1) + j]), column by column, along a sequence. The state is
// its last taps - 1 rows of `in`.
struct CausalConvolution {
  static constexpr std::uint32_t max_taps = 8;

  Columns in;
  std::uint32_t taps = 0;  // At least 2.
  WeightId filters{};      // [taps * columns]
  StateId state{};
  ValueId out{};
};

// The gated delta rule (Yang et al., arXiv:2412.06464). A row of `in` is queries and keys, each [key_heads, key_width],
// and values, [heads, value_width]; head h uses key head h % key_heads. The state is a matrix S of
// [key_width, value_width] for each head. For each token, with q and k divided by sqrt(their sum of squares + epsilon):
//
//   S *= exp(decay_rates[h] * softplus(decays[h] + decay_biases[h]))
//   S += k (v - S^T k)^T * sigmoid(strengths[h])
//   out = S^T q / sqrt(key_width)
struct DeltaScan {
  static constexpr std::uint32_t max_width = 256;  // Of keys and of values.
  static constexpr float epsilon = 1e-6F;

  ValueId in{};
  Columns decays, strengths;               // [rows, heads]
  WeightId decay_biases{}, decay_rates{};  // [heads]
  std::uint32_t key_heads = 0, key_width = 0, value_width = 0;
  StateId state{};
  ValueId out{};

  std::uint32_t heads() const { return decays.count; }
};

// out[i] = the rows of `in` from the start of its run to output row i of the step, pooled.
struct SelectRows {
  ValueId in{};
  Pooling pooling = Pooling::last;
  ValueId out{};
};

// The best Step::best numbers of each row, or all if it has fewer: the highest first, and of equals the earlier. One
// that is not finite counts as infinity, so it cannot go unseen. A row of `out` has the numbers from column 0 on, their
// columns from column max_count on, and zeros elsewhere.
struct TopK {
  static constexpr std::uint32_t max_count = 256;
  static constexpr std::uint32_t out_width = 2 * max_count;

  ValueId in{};
  ValueId out{};
};

}  // namespace op

using Op = std::variant<op::Embed, op::Norm, op::Activate, op::MatMul, op::GatedMatMul, op::Experts, op::Adapter,
                        op::RopeStore, op::Attention, op::CausalConvolution, op::DeltaScan, op::SelectRows, op::TopK>;

// "MatMul"
const char* op_name(const Op& op);

// What an op touches. Lifetimes, stage boundaries and barriers all follow from this.
struct Operands {
  std::vector<ValueId> inputs;
  ValueId output{};
  std::vector<WeightId> weights;
  std::optional<CacheId> cache;
  std::optional<StateId> state;
};

Operands operands(const Op& op);

// For passes that rewire a plan.
void for_each_input(Op& op, FunctionRef<void(ValueId&)> visit);

}  // namespace candor
