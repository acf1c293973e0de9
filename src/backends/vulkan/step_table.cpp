#include "backends/vulkan/step_table.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace candor::vulkan {
namespace {

constexpr std::size_t row_words = 4;

std::uint32_t pages_in_use(const SequenceRun& run) { return divide_up(run.first_position + run.rows, page_tokens); }

}  // namespace

std::uint64_t step_table_bytes(const Capacity& capacity) {
  return sizeof(std::uint32_t) * (row_words * capacity.rows + std::uint64_t{capacity.sequences} * capacity.pages);
}

void write_step_table(const Step& step, const Capacity& capacity, std::span<std::uint32_t> table) {
  std::uint32_t page_table = row_words * capacity.rows;
  for (const SequenceRun& run : step.runs) {
    for (std::uint32_t i = 0; i < run.rows; ++i) {
      const std::size_t row = run.first_row + i;
      table[row_words * row] = step.tokens[row];
      table[row_words * row + 1] = run.first_position + i;
      table[row_words * row + 2] = page_table;
    }
    std::copy_n(run.pages.begin(), pages_in_use(run), table.subspan(page_table, pages_in_use(run)).begin());
    page_table += pages_in_use(run);
  }
  for (std::size_t i = 0; i < step.output_rows.size(); ++i) table[row_words * i + 3] = step.output_rows[i];
}

StepShape shape_of(const Step& step) {
  StepShape shape{.rows = static_cast<std::uint32_t>(step.tokens.size()),
                  .output_rows = static_cast<std::uint32_t>(step.output_rows.size()),
                  .sequences = static_cast<std::uint32_t>(step.runs.size())};
  for (const SequenceRun& run : step.runs) shape.pages = std::max(shape.pages, pages_in_use(run));
  return shape;
}

}  // namespace candor::vulkan
