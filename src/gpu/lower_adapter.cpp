#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "gpu/codebooks.h"
#include "gpu/lowering.h"
#include "gpu/packing.h"

// An adapter at once, as shaders/adapter.comp and a norm; or in steps, as two norms, two products and an activation.
namespace candor::gpu {
namespace {

constexpr std::uint32_t group_columns = unit_columns / 2;
constexpr std::uint32_t most_rows_at_once = 8;
constexpr std::uint32_t most_addends = 16;  // The norm loads them all in straight code.

std::uint32_t addends_of(const op::Adapter& op) { return divide_up(op.gated.count, group_columns); }

// There are few workgroups, so each takes as many threads as it has work for.
std::uint32_t threads_for(std::uint32_t width, const ShaderLimits& limits) {
  return std::clamp(std::bit_ceil(width), 128U, std::bit_floor(std::min(limits.threads, 1024U)));
}

struct Scratch {
  Region quantized, stream, hidden, activated;
  Region widened;  // Or its addends.
};

Scratch divide_scratch(const Plan& plan, const op::Adapter& op, std::uint64_t rows, Region space) {
  const auto take = [&](std::uint64_t words) { return take_words(space, words); };
  const auto quantized_words = [&](const Projection& some) {
    return quantized_bytes(plan.weights[some.matrix], rows) / 4;
  };
  const std::uint64_t width = plan.values[op.out].width;
  const std::uint64_t addends =
      std::min<std::uint64_t>(rows, most_rows_at_once) * std::min(addends_of(op), most_addends);
  return {.quantized = take(std::max(quantized_words(op.down), quantized_words(op.up))),
          .stream = take(rows * width),
          .hidden = take(rows * op.gated.count),
          .activated = take(rows * op.gated.count),
          .widened = take(std::max(rows, addends) * width)};
}

}  // namespace

std::uint64_t adapter_scratch_bytes(const Plan& plan, const op::Adapter& op, const Capacity& capacity) {
  const Region last = divide_scratch(plan, op, row_count(plan.values[op.out], capacity), {}).widened;
  return last.offset + last.bytes;
}

op::Norm closing_norm(const op::Adapter& op) {
  return {.in = op.in,
          .scale = op.out_scale,
          .epsilon = op.epsilon,
          .residual = op.stream,
          .factor = op.factor,
          .out = op.out};
}

void Lowering::lower(const op::Adapter& op) {
  Workload workload{.form = Workload::Form::adapter,
                    .matrices = {&plan_.weights[op.down.matrix], &plan_.weights[op.up.matrix]},
                    .tokens = rows(op.out)};
  const std::optional<Rung> at_once = can_adapt_at_once(op) ? choose_adapter_rung(workload, choices_) : std::nullopt;
  if (at_once) {
    adapt_at_once(op, *at_once);
  } else {
    // One method serves both products, because the check knows of one way in which an op rounds.
    workload.form = Workload::Form::sum;
    adapt_in_steps(op, choose_method(workload, limits_, choices_));
  }
  const Scratch scratch = divide_scratch(plan_, op, rows(op.out), layout_.scratch);
  lower(closing_norm(op));
  Dispatch& norm = dispatches_.back();
  norm.bindings.in = scratch.widened;
  norm.bindings.residual = scratch.stream;
  if (at_once) norm.specialization.constants[7] = addends_of(op) - 1;
}

bool Lowering::can_adapt_at_once(const op::Adapter& op) const {
  const std::uint32_t threads = threads_for(width(op.out), limits_);
  // The stream, then again in int8 with its scales, and a sum for each thread.
  const std::uint32_t shared_words = round_up(width(op.out), threads) * (32 + 12) / 32 + threads;
  const auto is_whole = [&](const Projection& some) { return layout_.weights[some.matrix].size() == 1; };
  return rows(op.out) <= most_rows_at_once && addends_of(op) <= most_addends && is_whole(op.down) && is_whole(op.up) &&
         4 * shared_words + shared_levels_bytes <= limits_.shared_bytes;
}

void Lowering::adapt_at_once(const op::Adapter& op, Rung rung) {
  const Scratch scratch = divide_scratch(plan_, op, rows(op.out), layout_.scratch);
  const Strip gated = strip(op.gated);
  const auto type_of = [&](const Projection& some) { return word(plan_.weights[some.matrix].tensor.type); };
  const Region& down = region(op.down.matrix);
  const Region& up = region(op.up.matrix);
  const double row_cost =
      2.0 * width(op.out) * gated.count + Dispatch::byte_cost * static_cast<double>(down.bytes + up.bytes);
  dispatches_.push_back({.specialization = {Kernel::adapter,
                                            {type_of(op.down), type_of(op.up), word(op.activation), width(op.out),
                                             gated.count, threads_for(width(op.out), limits_),
                                             word(op.down.bias.has_value()), word(op.up.bias.has_value())},
                                            rung},
                         .bindings = {.in = region(op.in),
                                      .out = scratch.widened,
                                      .residual = region(op.stream),
                                      .cache = scratch.stream,
                                      .matrices = {down, up},
                                      .vectors = {region(op.in_scale), gated.region, region_or_none(op.down.bias),
                                                  region_or_none(op.up.bias)},
                                      .writes_cache = true},
                         .arguments = {word(op.epsilon), word(op.down.factor), word(op.up.factor), gated.stride,
                                       gated.first, gated.count},
                         .width = addends_of(op),
                         .height = rows(op.out),
                         .cost = rows(op.out) * row_cost});
}

void Lowering::adapt_in_steps(const op::Adapter& op, const Method& method) {
  const std::uint32_t tokens = rows(op.out);
  const std::uint32_t narrow = op.gated.count;
  const Scratch scratch = divide_scratch(plan_, op, tokens, layout_.scratch);
  const auto project = [&](const Projection& projection, const Region& in, const Region& out) {
    multiply_segments({.method = method,
                       .bindings = {.in = in, .out = out},
                       .tokens = tokens,
                       .output_width = plan_.weights[projection.matrix].rows(),
                       .spare = scratch.quantized},
                      {projection}, method);
  };

  lower(op::Norm{.in = op.in, .scale = op.in_scale, .epsilon = op.epsilon, .residual = op.stream, .out = op.out});
  dispatches_.back().bindings.out = dispatches_.back().bindings.cache = scratch.stream;
  project(op.down, scratch.stream, scratch.hidden);
  activate(op.activation, {scratch.hidden, narrow, 0, narrow}, strip(op.gated), {scratch.activated, narrow}, tokens);
  project(op.up, scratch.activated, scratch.widened);
}

}  // namespace candor::gpu
