#include "gpu/step_table.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"

namespace candor::gpu {
namespace {

struct StepRow {
  std::uint32_t token, position;
  std::uint32_t page_table, window_page_table;  // Where they start, in words.
  std::uint32_t run_start, run_end;
  std::uint32_t state_from, state_to;
  // Two lists that are no longer than the rows, and so share their records.
  std::uint32_t output_row, first_row_of_run;
};

constexpr std::uint32_t row_words = sizeof(StepRow) / sizeof(std::uint32_t);

std::uint32_t pages_in_use(const SequenceRun& run) { return divide_up(run.first_position + run.rows, page_tokens); }

}  // namespace

std::uint64_t step_table_bytes(const Capacity& capacity) {
  const std::uint64_t page_tables = std::uint64_t{capacity.sequences} * (capacity.window_pages > 0 ? 2 : 1);
  return sizeof(std::uint32_t) * (std::uint64_t{row_words} * capacity.rows + page_tables * capacity.pages);
}

void write_step_table(const Step& step, const Capacity& capacity, std::span<std::uint32_t> table) {
  std::uint32_t next_word = row_words * capacity.rows;
  for (const SequenceRun& run : step.runs) {
    const auto append = [&](const std::vector<std::uint32_t>& pages) {
      std::copy_n(pages.begin(), pages_in_use(run), table.subspan(next_word, pages_in_use(run)).begin());
      return std::exchange(next_word, next_word + pages_in_use(run));
    };
    StepRow record{.position = run.first_position,
                   .page_table = append(run.pages),
                   .window_page_table = capacity.window_pages > 0 ? append(run.window_pages) : 0,
                   .run_start = run.first_row,
                   .run_end = run.first_row + run.rows,
                   .state_from = run.state_from,
                   .state_to = run.state_to};
    for (std::size_t row = record.run_start; row < record.run_end; ++row, ++record.position) {
      record.token = step.tokens[row];
      record.output_row = row < step.output_rows.size() ? step.output_rows[row] : 0;
      record.first_row_of_run = row < step.runs.size() ? step.runs[row].first_row : 0;
      std::memcpy(&table[row_words * row], &record, sizeof record);
    }
  }
}

StepShape shape_of(const Step& step) {
  StepShape shape{.rows = static_cast<std::uint32_t>(step.tokens.size()),
                  .output_rows = static_cast<std::uint32_t>(step.output_rows.size()),
                  .sequences = static_cast<std::uint32_t>(step.runs.size()),
                  .best = step.best};
  for (const SequenceRun& run : step.runs) shape.pages = std::max(shape.pages, pages_in_use(run));
  return shape;
}

}  // namespace candor::gpu
