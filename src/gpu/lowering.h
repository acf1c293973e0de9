#pragma once

#include <optional>
#include <set>
#include <vector>

#include "base/error.h"
#include "gpu/choices.h"
#include "gpu/dispatch.h"
#include "gpu/limits.h"
#include "gpu/methods.h"
#include "gpu/step_table.h"

namespace candor::gpu {

// Turns a stage's ops into dispatches. Which kernel an op takes may change only where its rows pass a power of two.
class Lowering {
 public:
  Lowering(const Plan& plan, const StageLayout& layout, const ShaderLimits& limits, Choices& choices);

  std::vector<Dispatch> dispatches(const StepShape& shape) {
    return dispatches(shape, layout_.first_op, layout_.end_op);
  }
  std::vector<Dispatch> dispatches(const StepShape& shape, std::size_t first_op, std::size_t end_op);
  // Everything that any step within the stage's capacity can ask for.
  std::set<Specialization> specializations();

 private:
  // Some rows of a matrix, or some experts of a stack.
  struct Part {
    WeightId matrix{};
    const Slice* slice = nullptr;
    std::uint32_t first_output = 0;
    std::optional<WeightId> bias, factors;
    float factor = 1;
  };

  // How a projection by experts finds them; see shaders/routes.glsl.
  struct Routing {
    std::uint32_t choices_per_input = 1;
    std::uint32_t tile_choices = 0;  // 0 if the choices are not sorted into tiles.
    std::uint32_t tiles = 0;
  };

  // One dispatch of matvec or matmul.
  struct Product {
    Method method;
    Bindings bindings;
    std::vector<Part> parts;
    std::uint32_t tokens = 0;
    std::uint32_t output_width = 0;
    std::optional<Activation> activation;  // With it, the parts are a gate and its up matrix.
    std::optional<Routing> routing;
    Region spare;  // For its quantized input.
  };

  // Columns of rows that are `stride` wide, as in shaders/prelude.glsl.
  struct Strip {
    Region region;
    std::uint32_t stride = 0, first = 0, count = 0;
  };

  // In lower_rows.cpp.
  void lower(const op::Embed& op);
  void lower(const op::Norm& op);
  // Does nothing, and says so, unless the first ends in a norm and one dispatch can do the second with that.
  bool lower_together(const Op& first_op, const Op& second_op);
  void lower(const op::Activate& op);
  void activate(Activation activation, const Strip& in, const Strip& gated, const Strip& out, std::uint32_t tokens,
                float stretch = 1);
  void lower(const op::SelectRows& op);

  // In lower_projections.cpp.
  void lower(const op::MatMul& op);
  void lower(const op::GatedMatMul& op);
  // `product` says where they read and write. Matrices of floats take `float_method`, and the others its own.
  void multiply_segments(Product product, const std::vector<Projection>& segments, const Method& float_method);
  void multiply(const Product& product);
  void quantize(const Region& in, const Region& out, std::uint32_t in_rows, std::uint32_t columns, Precision precision);

  // In lower_experts.cpp.
  void lower(const op::Experts& op);
  void multiply_by_experts(Product product, const std::vector<ExpertProjection>& projections);

  // In lower_adapter.cpp.
  void lower(const op::Adapter& op);
  bool can_adapt_at_once(const op::Adapter& op) const;
  void adapt_at_once(const op::Adapter& op, Rung rung);
  void adapt_in_steps(const op::Adapter& op, const Method& method);

  // In lower_attention.cpp.
  void lower(const op::RopeStore& op);
  void lower(const op::Attention& op);

  // In lower_recurrence.cpp.
  void lower(const op::CausalConvolution& op);
  void lower(const op::DeltaScan& op);
  bool scans_by_chunks(const op::DeltaScan& op);

  // In lower_top_k.cpp.
  void lower(const op::TopK& op);

  // The rungs that a kernel may use, of which there is at least one.
  std::vector<Rung> rungs(Kernel kernel) const;

  std::uint32_t rows(ValueId value) const {
    if (plan_.values[value].rows == Rows::ranked && shape_.best == 0) return 0;
    return plan_.values[value].rows == Rows::all ? shape_.rows : shape_.output_rows;
  }
  std::uint32_t width(ValueId value) const { return plan_.values[value].width; }
  const Region& region(ValueId value) const { return layout_.values[value]; }
  const Region& region(WeightId unsliced) const { return layout_.weights[unsliced].front().region; }
  Region region_or_none(const auto& id) const { return id ? region(*id) : Region(); }
  Strip strip(const Columns& columns) const {
    return {region(columns.value), width(columns.value), columns.first, columns.count};
  }
  // Of reading and writing each of a value's numbers once.
  static double pass_cost(std::uint32_t tokens, std::uint32_t columns) {
    return 8 * Dispatch::byte_cost * tokens * columns;
  }
  double pass_cost(ValueId value) const { return pass_cost(rows(value), width(value)); }

  const Plan& plan_;
  const StageLayout& layout_;
  ShaderLimits limits_;
  Choices& choices_;
  StepShape shape_;
  std::vector<Dispatch> dispatches_;
};

// Cuts the next `words` off the front of some scratch space, whose size is not checked.
Region take_words(Region& space, std::uint64_t words);

// An adapter's last dispatch is this norm's, with scratch in place of its input and its residual.
op::Norm closing_norm(const op::Adapter& op);

// Of the kernels that give a thread a column.
inline constexpr std::uint32_t column_threads = 256;

std::uint64_t attention_scratch_bytes(const Plan& plan, const op::Attention& op, const Capacity& capacity);
std::uint64_t scan_scratch_bytes(const op::DeltaScan& op, const Capacity& capacity);
std::uint64_t top_k_scratch_bytes(const Plan& plan, const op::TopK& op, const Capacity& capacity);
// What `rows` inputs of a matrix take once they are quantized, in the largest of the forms.
std::uint64_t quantized_bytes(const Weight& matrix, std::uint64_t rows);
std::uint64_t expert_scratch_bytes(const Plan& plan, const op::Experts& op, const Capacity& capacity);
std::uint64_t adapter_scratch_bytes(const Plan& plan, const op::Adapter& op, const Capacity& capacity);

}  // namespace candor::gpu
