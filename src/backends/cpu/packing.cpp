#include "backends/cpu/packing.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace candor::cpu {
namespace {

// Calls copy(lane, offset in its row, offset in the panel, size) for each piece of some rows of a panel.
template <class Copy>
void for_each_piece(const Tensor& matrix, std::size_t first_lane, std::size_t end_lane, Copy copy) {
  const WeightTraits type = traits(matrix.type);
  const std::size_t row_bytes = matrix.row_bytes();
  const std::size_t words = type.block_bytes / 4;

  for (std::size_t block = 0; block < row_bytes; block += type.block_bytes) {
    const std::size_t in_panel = block * panel_rows;
    const std::size_t leftovers = in_panel + words * panel_rows * 4;
    for (std::size_t lane = first_lane; lane < end_lane; ++lane) {
      for (std::size_t word = 0; word < words; ++word) {
        copy(lane, block + type.words_offset() + word * 4, in_panel + (word * panel_rows + lane) * 4, 4);
      }
      if (type.leftover_bytes() == 2) copy(lane, block + type.leftover_offset, leftovers + lane * 2, 2);
      if (type.leftover_bytes() == 1) copy(lane, block + type.leftover_offset, leftovers + lane, 1);
    }
  }
}

}  // namespace

void pack_panel(const Tensor& matrix, std::size_t index, std::byte* panel) {
  const std::size_t count = std::min<std::size_t>(panel_rows, matrix.rows() - index * panel_rows);
  std::array<const std::byte*, panel_rows> rows{};
  for (std::size_t lane = 0; lane < count; ++lane) rows[lane] = matrix.row(index * panel_rows + lane).data();
  for_each_piece(matrix, 0, count, [=](std::size_t lane, std::size_t in_row, std::size_t in_panel, std::size_t size) {
    std::memcpy(panel + in_panel, rows[lane] + in_row, size);
  });
}

void unpack_row(const Tensor& matrix, const std::byte* panels, std::size_t row, std::span<std::byte> out) {
  const std::byte* panel = panels + row / panel_rows * panel_rows * matrix.row_bytes();
  for_each_piece(matrix, row % panel_rows, row % panel_rows + 1,
                 [=](std::size_t /*lane*/, std::size_t in_row, std::size_t in_panel, std::size_t size) {
                   std::memcpy(&out[in_row], panel + in_panel, size);
                 });
}

}  // namespace candor::cpu
