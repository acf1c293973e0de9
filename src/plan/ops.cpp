#include "plan/ops.h"

#include <array>
#include <type_traits>

namespace candor {
namespace {

constexpr std::array op_names = {"Embed",     "Norm",       "Activate",  "MatMul",    "GatedMatMul",
                                 "Experts",   "Adapter",    "RopeStore", "Attention", "CausalConvolution",
                                 "DeltaScan", "SelectRows", "TopK"};
static_assert(op_names.size() == std::variant_size_v<Op>);

// `input` is a ValueId, Columns or an optional one of those, const or not.
void visit_input(auto& input, const auto& visit) {
  if constexpr (requires { input.has_value(); }) {
    if (input) visit_input(*input, visit);
  } else if constexpr (std::is_enum_v<std::remove_reference_t<decltype(input)>>) {
    visit(input);
  } else {
    visit(input.value);
  }
}

void visit_inputs(auto& op, const auto& visit) {
  if constexpr (requires { op.in; }) visit_input(op.in, visit);
  if constexpr (requires { op.gated; }) visit_input(op.gated, visit);
  if constexpr (requires { op.gates; }) visit_input(op.gates, visit);
  if constexpr (requires { op.scores; }) visit_input(op.scores, visit);
  if constexpr (requires { op.decays; }) visit_input(op.decays, visit);
  if constexpr (requires { op.strengths; }) visit_input(op.strengths, visit);
  if constexpr (requires { op.stream; }) visit_input(op.stream, visit);
  if constexpr (requires { op.residual; }) visit_input(op.residual, visit);
}

struct WeightList {
  void add(WeightId weight) { all.push_back(weight); }
  void add(const Projection& projection) { add(projection.matrix, projection.bias); }
  void add(const ExpertProjection& projection) { add(projection.matrices, projection.biases, projection.factors); }
  void add(const Rope& rope) { add(rope.frequencies); }
  void add(const HeadNorm& norm) { add(norm.query_scale, norm.key_scale); }
  template <class Item>
  void add(const std::optional<Item>& item) {
    if (item) add(*item);
  }
  void add(const auto& first, const auto& second, const auto&... more) {
    add(first);
    add(second, more...);
  }

  void operator()(const op::Embed& op) { add(op.table); }
  void operator()(const op::Norm& op) { add(op.scale, op.bias); }
  void operator()(const op::Activate& /*op*/) {}
  void operator()(const op::MatMul& op) {
    for (const Projection& segment : op.segments) add(segment);
  }
  void operator()(const op::GatedMatMul& op) { add(op.gate, op.up); }
  void operator()(const op::Experts& op) { add(op.gate, op.up, op.down); }
  void operator()(const op::Adapter& op) { add(op.down, op.up, op.in_scale, op.out_scale); }
  void operator()(const op::RopeStore& op) { add(op.rope, op.norm); }
  void operator()(const op::Attention& op) { add(op.sinks); }
  void operator()(const op::CausalConvolution& op) { add(op.filters); }
  void operator()(const op::DeltaScan& op) { add(op.decay_biases, op.decay_rates); }
  void operator()(const op::SelectRows& /*op*/) {}
  void operator()(const op::TopK& /*op*/) {}

  std::vector<WeightId>& all;
};

}  // namespace

const char* op_name(const Op& op) { return op_names[op.index()]; }

Operands operands(const Op& op) {
  return std::visit(
      [](const auto& kind) {
        Operands all{.output = kind.out};
        WeightList{all.weights}(kind);
        visit_inputs(kind, [&](ValueId input) { all.inputs.push_back(input); });
        if constexpr (requires { kind.cache; }) all.cache = kind.cache;
        if constexpr (requires { kind.state; }) all.state = kind.state;
        return all;
      },
      op);
}

void for_each_input(Op& op, FunctionRef<void(ValueId&)> visit) {
  std::visit([&](auto& kind) { visit_inputs(kind, visit); }, op);
}

}  // namespace candor
