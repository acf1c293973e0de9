#include "tuning/survey.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "base/arithmetic.h"
#include "verify/verdict.h"

namespace candor::tuning {
namespace {

constexpr std::uint32_t usual_top_k = 40;

// Generation and full batches of a prompt are nearly all of a model's time. Drafts and parallel replies come next, and
// a prompt's last batch happens once. Up to 8,192 tokens, each doubling of the depth counts alike.
double commonness(const StepSize& size, const Capacity& capacity) {
  constexpr double common_pages = 8192.0 / page_tokens;
  const double of_rows = size.rows == 1 || size.rows == capacity.rows ? 1 : size.rows <= 16 ? 0.05 : 0.01;
  return of_rows * std::min(1.0, common_pages / size.pages);
}

std::string shapes_of(const Plan& plan, const Op& op) {
  const Operands used = operands(op);
  const ValueShape& out = plan.values[used.output];
  std::string text = fmt::format("{} {} {} {}", op_name(op), static_cast<int>(out.rows), out.width, used.inputs.size());
  for (const WeightId id : used.weights) {
    const Tensor& tensor = plan.weights[id].tensor;
    text += fmt::format(" {} {}", traits(tensor.type).name, fmt::join(tensor.shape, "x"));
  }
  if (used.cache) {
    const KvCache& cache = plan.caches[*used.cache];
    text += fmt::format(" {} {} {}", cache.kv_heads, cache.head_width, cache.window);
  }
  return text;
}

}  // namespace

Step make_step(const StepSize& size, const Capacity& capacity) {
  Step step{.best = usual_top_k};
  step.tokens.resize(size.rows);
  step.output_rows.resize(std::min(size.rows, capacity.output_rows));
  std::iota(step.output_rows.begin(), step.output_rows.end(), size.rows - step.output_rows.size());
  for (std::uint32_t index = 0; index < size.sequences; ++index) {
    SequenceRun& run = step.runs.emplace_back();
    run.first_row = size.rows * index / size.sequences;
    run.rows = size.rows * (index + 1) / size.sequences - run.first_row;
    run.first_position = (size.pages - divide_up(run.rows, page_tokens)) * page_tokens;
    run.state_from = run.state_to = index;
    for (std::uint32_t page = index * size.pages; page < (index + 1) * size.pages; ++page) {
      run.pages.push_back(page % std::max(capacity.pages, 1U));
      run.window_pages.push_back(page % std::max(capacity.window_pages, 1U));
    }
  }
  return step;
}

Winners Site::departures(const Winners& winners) const {
  Winners part;
  for (const Problem& problem : run.problems) {
    const auto winner = winners.find(problem.name);
    if (winner != winners.end() && std::count(problem.candidates.begin() + 1, problem.candidates.end(), winner->second))
      part.insert(*winner);
  }
  return part;
}

std::string Site::check_key(const Winners& winners) const {
  std::string text = kind->shapes + run.programs;
  for (const auto& [problem, winner] : departures(winners)) text += fmt::format("\n{}\n{}", problem, winner);
  return verify::hash_text(text);
}

Survey::Survey(const Subject& subject) : subject_(subject) {
  // A back end changes its kernels only where a count passes a power of two.
  const Capacity& capacity = subject.stages.front().capacity;
  std::set<std::uint32_t> row_counts = {1, capacity.rows};
  for (std::uint32_t count = 2; count < capacity.rows; count *= 2) row_counts.insert({count, count + 1});
  std::set<std::uint32_t> page_counts = {std::max(capacity.pages, 1U)};
  for (std::uint32_t count = 1; count < capacity.pages; count *= 2) page_counts.insert(count);
  depths_ = page_counts.size();
  for (const std::uint32_t rows : row_counts) {
    for (const std::uint32_t sequences : std::set{1U, std::min(rows, capacity.sequences)}) {
      const std::uint32_t own_pages = divide_up(divide_up(rows, sequences), page_tokens);
      if (own_pages > *page_counts.rbegin()) continue;
      for (const std::uint32_t pages : page_counts) {
        sizes_.push_back({std::max(pages, own_pages), rows, sequences});
        steps_.push_back(make_step(sizes_.back(), capacity));
      }
      shallow_steps_.push_back(steps_[steps_.size() - depths_]);
    }
  }

  // Ops of one shape may still differ in a flag, which then shows in their code.
  const std::array extremes = {steps_.front(), steps_.back()};
  std::map<std::string, std::size_t> known;
  for (const StageLayout& stage : subject.stages) {
    for (std::size_t index = stage.first_op; index < stage.end_op; ++index) {
      const OpKind kind{&stage, index, 0, shapes_of(subject.plan, subject.plan.ops[index])};
      std::string signature = fmt::format("{} {}", kind.shapes, stage.scratch.bytes);
      for (const OpRun& run : describe(kind, {}, extremes)) signature += run.programs;
      const auto [entry, is_new] = known.emplace(signature, kinds_.size());
      if (is_new) kinds_.push_back(kind);
      ++kinds_[entry->second].count;
    }
  }
}

std::vector<OpRun> Survey::describe(const OpKind& kind, const Winners& winners, std::span<const Step> steps) const {
  return subject_.device.tuner()->describe(subject_.plan, *kind.stage, subject_.excluded, winners, kind.op_index,
                                           steps);
}

std::vector<Site> Survey::sites(const Winners& winners) const {
  std::vector<std::vector<OpRun>> runs;  // [kinds][steps or shallow steps]
  const auto sizes_per_run = [&](std::size_t kind) { return sizes_.size() / runs[kind].size(); };
  std::vector<double> step_costs(sizes_.size());
  for (const OpKind& kind : kinds_) {
    const bool has_cache = operands(subject_.plan.ops[kind.op_index]).cache.has_value();
    runs.push_back(describe(kind, winners, has_cache ? steps_ : shallow_steps_));
    for (std::size_t size = 0; size < sizes_.size(); ++size)
      step_costs[size] += kind.count * runs.back()[size / sizes_per_run(runs.size() - 1)].cost;
  }

  std::vector<Site> sites;
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    const std::size_t spanned = sizes_per_run(kind);
    for (std::size_t first = 0; first < sizes_.size(); first += spanned) {
      OpRun& run = runs[kind][first / spanned];
      if (run.problems.empty()) continue;
      Site& site = sites.emplace_back(Site{&kinds_[kind], sizes_[first], std::move(run)});
      for (std::size_t size = first; size < first + spanned; ++size) {
        const double share = site.kind->count * site.run.cost / std::max(step_costs[size], 1.0);
        site.weight += share * commonness(sizes_[size], site.kind->stage->capacity) / static_cast<double>(depths_);
      }
    }
  }
  return sites;
}

}  // namespace candor::tuning
