#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "gpu/lowering.h"

// A mixture of experts as route, group, two projections and combine. The host never learns which experts were chosen.
namespace candor::gpu {
namespace {

constexpr std::uint32_t tile_header_words = 2;
constexpr std::uint32_t smallest_tile = 16;
constexpr std::uint32_t largest_tile = 64;

// The smallest tile costs about as much as reading an expert four times. Below that, choices are taken one by one: 0.
std::uint32_t tile_choices(const op::Experts& op, std::uint32_t rows) {
  const std::uint64_t each = std::uint64_t{std::bit_ceil(rows)} * op.chosen / op.scores.count;
  if (each <= 4 || rows <= 8) return 0;
  return each <= smallest_tile ? smallest_tile : each < largest_tile ? largest_tile / 2 : largest_tile;
}

// Every expert may leave one tile nearly empty.
std::uint64_t most_tiles(const op::Experts& op, std::uint64_t choices, std::uint32_t tile_size) {
  return std::min(choices, (choices + std::uint64_t{op.scores.count} * (tile_size - 1)) / tile_size);
}

struct Scratch {
  Region quantized_in, choices, tiles, hidden, quantized_hidden, results;
};

Scratch divide_scratch(const Plan& plan, const op::Experts& op, std::uint32_t rows, Region space) {
  const std::uint64_t choices = std::uint64_t{rows} * op.chosen;
  const auto take = [&](std::uint64_t words) { return take_words(space, words); };
  const std::uint64_t places = choices + std::uint64_t{op.scores.count} * largest_tile;
  // The quantized input comes first, as that of other projections does, so that they can share it.
  return {.quantized_in = take(quantized_bytes(plan.weights[op.gate.matrices], rows) / 4),
          .choices = take(2 * choices),
          .tiles = take(places + tile_header_words * most_tiles(op, choices, smallest_tile)),
          .hidden = take(choices * plan.weights[op.gate.matrices].expert_rows()),
          .quantized_hidden = take(quantized_bytes(plan.weights[op.down.matrices], choices) / 4),
          .results = take(choices * plan.values[op.out].width)};
}

}  // namespace

std::uint64_t expert_scratch_bytes(const Plan& plan, const op::Experts& op, const Capacity& capacity) {
  const Region last = divide_scratch(plan, op, row_count(plan.values[op.out], capacity), {}).results;
  return last.offset + last.bytes;
}

void Lowering::lower(const op::Experts& op) {
  const std::uint32_t tokens = rows(op.out);
  const std::uint32_t choices = tokens * op.chosen;
  const std::uint32_t experts = op.scores.count;
  const Scratch scratch = divide_scratch(plan_, op, tokens, layout_.scratch);
  dispatches_.push_back(
      {.specialization = {Kernel::route, {experts, op.chosen, std::clamp(std::bit_ceil(experts), 64U, 256U)}},
       .bindings = {.in = region(op.scores.value), .out = scratch.choices},
       .arguments = {width(op.scores.value), op.scores.first, experts},
       .height = tokens,
       .cost = 4.0 * tokens * experts * experts});

  Routing routing{.choices_per_input = op.chosen, .tile_choices = tile_choices(op, tokens)};
  Region routes = scratch.choices;
  if (routing.tile_choices != 0) {
    routing.tiles = most_tiles(op, choices, routing.tile_choices);
    routes = scratch.tiles;
    dispatches_.push_back({.specialization = {Kernel::group},
                           .bindings = {.out = scratch.tiles, .cache = scratch.choices},
                           .arguments = {choices, experts, routing.tile_choices, routing.tiles},
                           .cost = 16 * Dispatch::byte_cost * choices});
  }

  const Method method = choose_method(
      {.form = Workload::Form::experts,
       .matrices = {&plan_.weights[op.gate.matrices], &plan_.weights[op.up.matrices], &plan_.weights[op.down.matrices]},
       .tokens = tokens,
       .tile_choices = routing.tile_choices},
      limits_, choices_);
  multiply_by_experts({.method = method,
                       .bindings = {.in = region(op.in), .out = scratch.hidden, .cache = routes},
                       .tokens = choices,
                       .activation = op.activation,
                       .routing = routing,
                       .spare = scratch.quantized_in},
                      {op.gate, op.up});
  routing.choices_per_input = 1;
  multiply_by_experts({.method = method,
                       .bindings = {.in = scratch.hidden, .out = scratch.results, .cache = routes},
                       .tokens = choices,
                       .routing = routing,
                       .spare = scratch.quantized_hidden},
                      {op.down});

  dispatches_.push_back({.specialization = {Kernel::combine, {op.chosen}},
                         .bindings = {.in = scratch.results,
                                      .out = region(op.out),
                                      .residual = region_or_none(op.residual),
                                      .cache = scratch.choices},
                         .arguments = {width(op.out), word(op.residual.has_value())},
                         .width = divide_up(width(op.out), column_threads),
                         .height = tokens,
                         .cost = pass_cost(op.out) * op.chosen});
}

// Each slice of a stack gets the whole grid, and workgroups whose expert is in another return at once.
void Lowering::multiply_by_experts(Product product, const std::vector<ExpertProjection>& projections) {
  const WeightId first = projections.front().matrices;
  product.output_width = plan_.weights[first].expert_rows();
  for (std::size_t index = 0; index < layout_.weights[first].size(); ++index) {
    product.parts.clear();
    for (const auto& [matrices, biases, factors] : projections) {
      product.parts.push_back(
          {.matrix = matrices, .slice = &layout_.weights[matrices][index], .bias = biases, .factors = factors});
    }
    multiply(product);
  }
}

}  // namespace candor::gpu
