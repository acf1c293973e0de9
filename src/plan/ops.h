#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "base/function_ref.h"

// The ops that a plan is made of. They are coarse and already fused, so that no back end has to rediscover a fusion.
// Values are fp32 and row-major, [rows, width]. An op's output never overlaps one of its inputs.
namespace candor {

enum class ValueId : std::uint32_t {};
enum class WeightId : std::uint32_t {};
enum class CacheId : std::uint32_t {};

// in * matrix^T + bias, for a matrix of [outputs, inputs].
struct Projection {
  WeightId matrix{};
  std::optional<WeightId> bias;
};

enum class Activation { silu };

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
};

namespace op {

// out[row] = table[token of row]
struct Embed {
  WeightId table{};
  ValueId out{};
};

// out = in / sqrt(mean(in^2) + epsilon) * scale
struct RmsNorm {
  ValueId in{};
  WeightId scale{};
  float epsilon = 0;
  ValueId out{};
};

// out = the segments' results side by side, + residual. Segments may differ in weight type.
struct MatMul {
  ValueId in{};
  std::vector<Projection> segments;
  std::optional<ValueId> residual;
  ValueId out{};
};

// out = activation(gate(in)) * up(in). The two may differ in weight type.
struct GatedMatMul {
  ValueId in{};
  Projection gate, up;
  Activation activation = Activation::silu;
  ValueId out{};
};

// Splits `in`, [rows, (heads + 2 * kv_heads) * head_width], into queries, keys and values. Norms and turns the queries
// and keys, stores keys and values in the cache as f16, and gives the queries, [rows, heads * head_width].
struct RopeStore {
  ValueId in{};
  std::optional<HeadNorm> norm;
  Rope rope;
  CacheId cache{};
  ValueId out{};
};

// Causal attention of the queries `in` over their own sequence's pages: softmax(scale * q K^T) V. Query head h reads
// KV head h / (heads / kv_heads).
struct Attention {
  ValueId in{};
  CacheId cache{};
  float scale = 1;
  ValueId out{};
};

// out[i] = in[output row i of the step]
struct SelectRows {
  ValueId in{};
  ValueId out{};
};

}  // namespace op

using Op =
    std::variant<op::Embed, op::RmsNorm, op::MatMul, op::GatedMatMul, op::RopeStore, op::Attention, op::SelectRows>;

// What an op touches. Lifetimes, stage boundaries and barriers all follow from this.
struct Operands {
  std::vector<ValueId> inputs;
  ValueId output{};
  std::vector<WeightId> weights;
  std::optional<CacheId> cache;
};

Operands operands(const Op& op);

// For passes that rewire a plan.
void for_each_input(Op& op, FunctionRef<void(ValueId&)> visit);

}  // namespace candor
