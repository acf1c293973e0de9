#include "verify/trial.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "base/arithmetic.h"

namespace candor::verify {
namespace {

// Odd, and more than a panel of any back end.
constexpr std::uint32_t sampled_rows = 77;
constexpr std::uint32_t sampled_tokens = 1031;
// A trial keeps every intermediate, which for larger batches could take more memory than the model does.
constexpr std::uint32_t max_batch_rows = 2048;
constexpr std::uint32_t max_probe_rows = 512;
// What a trial's steps ask of a TopK, in turn.
constexpr std::array<std::uint32_t, 3> best_counts = {40, 1, op::TopK::max_count};

// What sets a layer apart, if not its weights' types.
std::string kind_of(const Plan& plan, const Op& op) {
  const Operands used = operands(op);
  std::string kind =
      fmt::format("{}({} {} {}", op_name(op), plan.values[used.output].width, used.inputs.size(), used.weights.size());
  if (used.cache) {
    const KvCache& cache = plan.caches[*used.cache];
    kind += fmt::format(" {} {} {} {} {}", cache.kv_heads, cache.head_width, cache.window, name_of(cache.key_type),
                        name_of(cache.value_type));
  }
  std::visit(
      [&](const auto& some) {
        if constexpr (requires { some.activation; }) kind += fmt::format(" a{}", static_cast<int>(some.activation));
        if constexpr (requires { some.queries_only; }) kind += some.queries_only ? " q" : "";
        if constexpr (requires { some.causal; }) kind += some.causal ? " c" : "";
        if constexpr (requires { some.chosen; }) kind += fmt::format(" {}/{}", some.chosen, some.scores.count);
        if constexpr (requires { some.rope; }) {
          if (some.rope) kind += fmt::format(" r{} {}", static_cast<int>(some.rope->pairs), some.rope->dimensions);
        }
      },
      op);
  return kind + ")";
}

std::string signature_of(const Plan& plan, const Op& op) {
  std::string signature = kind_of(plan, op);
  for (const WeightId id : operands(op).weights)
    signature += fmt::format(" {}x{}", traits(plan.weights[id].tensor.type).name, plan.weights[id].columns());
  return signature;
}

// Builds a trial's plan out of ops of the model's, whose ids stay valid in it.
class Excerpt {
 public:
  explicit Excerpt(const Plan& model) {
    plan_.values = model.values;
    plan_.weights = model.weights;
    plan_.caches = model.caches;
    plan_.states = model.states;
  }

  // With few outputs, and values that no other op touches.
  void add_alone(Op op) {
    const bool applies = std::visit([&](auto& some) { return thin(some); }, op);
    if (!applies) return;
    const Rows rows = std::holds_alternative<op::TopK>(op) ? Rows::output : Rows::all;
    for_each_input(op, [&](ValueId& input) { input = plan_.values.add({rows, plan_.values[input].width}); });
    plan_.ops.push_back(std::move(op));
  }

  void add(Op op) {
    if (auto* embed = std::get_if<op::Embed>(&op); embed != nullptr && embed->lookup == Lookup::token)
      embed->table = some_rows(embed->table, sampled_tokens);
    if (auto* store = std::get_if<op::RopeStore>(&op)) {
      if (!store->queries_only) filled_.push_back(store->cache);
      store->cache = filled_like(store->cache);
    }
    if (auto* attention = std::get_if<op::Attention>(&op)) attention->cache = filled_like(attention->cache);
    plan_.ops.push_back(std::move(op));
  }

  void thin_logits() {
    const auto last = plan_.ops.rbegin() + (std::holds_alternative<op::TopK>(plan_.ops.back()) ? 1 : 0);
    auto* cap = std::get_if<op::Activate>(&*last);
    auto* logits = std::get_if<op::MatMul>(&last[cap != nullptr ? 1 : 0]);
    if (logits == nullptr || logits->residual) return;
    const std::uint32_t width = thin_segments(*logits, sampled_tokens);
    plan_.values[logits->out].width = width;
    if (cap != nullptr) plan_.values[cap->out].width = cap->in.count = width;
  }

  Plan finish() && {
    std::set<ValueId> known;
    for (const Op& op : plan_.ops) {
      const Operands used = operands(op);
      for (const ValueId input : used.inputs) {
        if (known.insert(input).second) plan_.inputs.push_back(input);
      }
      known.insert(used.output);
    }
    plan_.outputs.assign(known.begin(), known.end());
    return std::move(plan_);
  }

 private:
  ValueId new_value(std::uint32_t width) { return plan_.values.add({.width = width}); }

  // Spread over the matrix, unless it is already part of another.
  WeightId some_rows(WeightId id, std::uint64_t count) {
    Weight weight = plan_.weights[id];
    Tensor& tensor = weight.tensor;
    count = std::min(count, tensor.rows());
    if (tensor.gap_rows == 0) tensor.gap_rows = tensor.rows() / count - 1;
    tensor.shape = {tensor.columns(), count};
    return plan_.weights.add(std::move(weight));
  }

  std::uint32_t thin_segments(op::MatMul& op, std::uint32_t count) {
    std::uint32_t width = 0;
    for (Projection& segment : op.segments) {
      segment.matrix = some_rows(segment.matrix, count);
      width += plan_.weights[segment.matrix].rows();
    }
    return width;
  }

  bool thin(op::MatMul& op) {
    op.out = new_value(thin_segments(op, sampled_rows));
    if (op.residual) op.residual = op.out;  // Only for its width; inputs are replaced.
    return true;
  }

  bool thin(op::GatedMatMul& op) {
    for (Projection* half : {&op.gate, &op.up}) half->matrix = some_rows(half->matrix, sampled_rows);
    op.out = new_value(plan_.weights[op.gate.matrix].rows());
    return true;
  }

  bool thin(op::Experts& op) {
    op.scores.count = std::min(op.scores.count, op.chosen + 1);
    for (ExpertProjection* stack : {&op.gate, &op.up, &op.down}) {
      Weight weight = plan_.weights[stack->matrices];
      weight.tensor.shape = {weight.columns(), weight.expert_rows(), op.scores.count};
      stack->matrices = plan_.weights.add(std::move(weight));
    }
    op.out = new_value(plan_.values[op.out].width);
    return true;
  }

  bool thin(op::Embed& op) {
    op.table = some_rows(op.table, sampled_rows);
    op.lookup = Lookup::token;
    op.out = new_value(plan_.values[op.out].width);
    return true;
  }

  bool thin(op::Norm& op) {
    op.out = new_value(plan_.values[op.out].width);
    return true;
  }

  // Its products run alone too, where no larger term and no rounding on the way widens their tolerance.
  bool thin(op::Adapter& op) {
    for (const Projection& projection : {op.down, op.up})
      add_alone(op::MatMul{.in = new_value(plan_.weights[projection.matrix].columns()), .segments = {projection}});
    op.out = new_value(plan_.values[op.out].width);
    return true;
  }

  bool thin(op::TopK& op) {
    op.out = plan_.values.add(plan_.values[op.out]);
    return true;
  }

  static bool thin(auto& /*op*/) { return false; }

  // The layer that fills a shared cache may have been left out, but not every layer of its kind.
  CacheId filled_like(CacheId id) const {
    const KvCache& wanted = plan_.caches[id];
    return *std::find_if(filled_.rbegin(), filled_.rend(), [&](CacheId other) {
      const KvCache& cache = plan_.caches[other];
      return cache.window == wanted.window && cache.head_width == wanted.head_width &&
             cache.kv_heads == wanted.kv_heads;
    });
  }

  Plan plan_;
  std::vector<CacheId> filled_;
};

// The rows of the shortest table that is read so.
std::uint32_t table_rows(const Plan& plan, Lookup lookup) {
  std::uint32_t rows = ~0U;
  for (const Op& op : plan.ops) {
    const auto* embed = std::get_if<op::Embed>(&op);
    if (embed != nullptr && embed->lookup == lookup) rows = std::min(rows, plan.weights[embed->table].rows());
  }
  return rows;
}

// Each step is the rows of a first sequence, and perhaps of a second. Their pages are interleaved.
Trial with_steps(Plan plan, std::uint32_t output_rows, const std::vector<std::array<std::uint32_t, 2>>& steps) {
  const std::uint32_t tokens = std::min(table_rows(plan, Lookup::token), sampled_tokens);
  const std::uint32_t positions = table_rows(plan, Lookup::position);
  Trial trial{.plan = std::move(plan), .capacity = {.output_rows = 1, .sequences = 2, .state_slots = 4}};
  std::array<SequenceRun, 2> last = {SequenceRun{.state_to = 0}, SequenceRun{.state_to = 2}};
  for (const std::array<std::uint32_t, 2>& rows : steps) {
    Step& step = trial.steps.emplace_back();
    for (std::uint32_t sequence = 0; sequence < 2 && rows[sequence] > 0; ++sequence) {
      SequenceRun& run = last[sequence];
      run.first_position += std::exchange(run.rows, rows[sequence]);
      if (run.first_position + run.rows > positions) run.first_position = 0;
      run.first_row = step.tokens.size();
      while (run.pages.size() * page_tokens < run.first_position + run.rows)
        run.pages.push_back(2 * run.pages.size() + sequence);
      run.window_pages = run.pages;
      run.state_from = run.state_to;
      if (run.rows > 1) run.state_to ^= 1;
      for (std::uint32_t row = 0; row < run.rows; ++row)
        step.tokens.push_back(static_cast<Token>((run.first_position + row + trial.steps.size()) * 37 % tokens));
      step.runs.push_back(run);
      trial.capacity.pages = std::max(trial.capacity.pages, run.pages.back() + 1);
    }
    step.output_rows.resize(std::min<std::size_t>(output_rows, step.tokens.size()));
    std::iota(step.output_rows.begin(), step.output_rows.end(), step.tokens.size() - step.output_rows.size());
    step.best = best_counts[(trial.steps.size() - 1) % best_counts.size()];
    trial.capacity.rows = std::max<std::uint32_t>(trial.capacity.rows, step.tokens.size());
    trial.capacity.output_rows = std::max<std::uint32_t>(trial.capacity.output_rows, step.output_rows.size());
  }
  trial.capacity.window_pages = trial.capacity.pages;
  return trial;
}

// Its page table repeats the pages that the first sequence has filled, so depth costs no steps.
void add_deep_step(Trial& trial, std::uint32_t pages) {
  const SequenceRun last = trial.steps.back().runs.front();
  const std::uint32_t filled = (last.first_position + last.rows) / page_tokens;
  if (filled == 0 || pages <= last.pages.size() || table_rows(trial.plan, Lookup::position) != ~0U) return;
  SequenceRun run{
      .rows = 1, .first_position = (pages - 1) * page_tokens, .state_from = last.state_to, .state_to = last.state_to};
  while (run.pages.size() + 1 < pages) run.pages.push_back(last.pages[run.pages.size() % filled]);
  run.pages.push_back(trial.capacity.pages);
  run.window_pages = run.pages;
  trial.steps.push_back({.tokens = {0}, .runs = {run}, .output_rows = {0}});
  trial.capacity.window_pages = trial.capacity.pages = std::max(trial.capacity.pages + 1, pages);
}

std::span<const Op> ops_between(const Plan& plan, std::size_t first, std::size_t end) {
  return std::span(plan.ops).subspan(first, end - first);
}

}  // namespace

Trial kernel_trial(const Plan& plan, const StageLayout& layout, Depth depth) {
  Excerpt excerpt(plan);
  std::set<std::string> seen;
  for (const Op& op : ops_between(plan, layout.first_op, layout.end_op)) {
    if (depth == Depth::probe && std::holds_alternative<op::Experts>(op)) continue;
    if (seen.insert(signature_of(plan, op)).second) excerpt.add_alone(op);
  }
  std::vector<std::array<std::uint32_t, 2>> steps;
  for (const std::uint32_t rows : depth == Depth::probe ? std::vector{1U, 33U} : std::vector{1U, 2U, 7U, 19U, 71U}) {
    if (steps.empty() || steps.back()[0] < layout.capacity.rows)
      steps.push_back({std::min(rows, layout.capacity.rows)});
  }
  Trial trial = with_steps(std::move(excerpt).finish(), 1, steps);
  if (depth == Depth::probe) trial.sampled_columns = 16;
  return trial;
}

Trial batch_trial(const Plan& plan, const StageLayout& layout) {
  Excerpt excerpt(plan);
  std::set<std::size_t> seen;
  for (const Op& op : ops_between(plan, layout.first_op, layout.end_op)) {
    const bool is_wanted = std::holds_alternative<op::Norm>(op) || std::holds_alternative<op::MatMul>(op);
    if (is_wanted && seen.insert(op.index()).second) excerpt.add_alone(op);
  }
  Trial trial = with_steps(std::move(excerpt).finish(), 1, {{std::min(layout.capacity.rows, max_probe_rows)}});
  trial.sampled_columns = 16;
  return trial;
}

Trial layer_trial(const Plan& plan, const StageLayout& layout, Logits logits) {
  std::set<std::size_t> bounds = {layout.end_op};
  for (const std::size_t start : plan.layer_starts) {
    if (start > layout.first_op && start < layout.end_op) bounds.insert(start);
  }
  Excerpt excerpt(plan);
  std::set<std::string> seen;
  std::size_t first = layout.first_op;
  for (const std::size_t end : bounds) {
    const std::span<const Op> layer = ops_between(plan, std::exchange(first, end), end);
    std::string kind;
    for (const Op& op : layer) kind += kind_of(plan, op);
    if (!seen.insert(kind).second) continue;
    for (const Op& op : layer) excerpt.add(op);
    if (end == plan.ops.size() && logits == Logits::sampled) excerpt.thin_logits();
  }
  const std::uint32_t batch = std::min(layout.capacity.rows, max_batch_rows);
  const std::uint32_t beside = std::min(batch / 2, 5U);
  Trial trial = with_steps(std::move(excerpt).finish(), layout.capacity.output_rows,
                           {{batch}, {batch - beside, beside}, {1}, {std::min(batch, 37U)}, {1, std::min(beside, 1U)}});
  // A text that starts again would write over pages that the step before it is judged by.
  trial.overlaps = trial.steps[1].runs.front().first_position > 0;
  add_deep_step(trial, std::min(layout.capacity.pages, max_trial_pages));
  return trial;
}

std::string kernel_signature(const Plan& plan, const StageLayout& layout) {
  std::set<std::string> all;
  for (const Op& op : ops_between(plan, layout.first_op, layout.end_op)) all.insert(signature_of(plan, op));
  return fmt::format("{} {} {} {}", layout.capacity.rows, layout.capacity.output_rows,
                     std::min(layout.capacity.pages, max_trial_pages), fmt::join(all, " "));
}

std::string describe_op(const Plan& plan, const Op& op) {
  const std::vector<WeightId> weights = operands(op).weights;
  if (weights.empty()) return op_name(op);
  return fmt::format("{} with {}", op_name(op), plan.weights[weights.front()].tensor.name);
}

}  // namespace candor::verify
