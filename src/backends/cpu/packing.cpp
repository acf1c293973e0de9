#include "backends/cpu/packing.h"

#include <algorithm>
#include <cstring>

#include "quant/blocks.h"

namespace candor::cpu {
namespace {

// Calls copy(offset in the row, offset in the panel, size) for each piece of `lanes` consecutive rows of a panel.
template <class Copy>
void for_each_piece(const Tensor& matrix, std::size_t first_lane, std::size_t lanes, Copy copy) {
  const std::size_t block_bytes = traits(matrix.type).block_bytes;
  const std::size_t row_bytes = matrix.row_bytes();
  const std::size_t words = block_bytes / 4;
  const bool has_half = block_bytes % 4 != 0;
  const std::size_t half_offset = matrix.type == WeightType::q6_k ? offsetof(blocks::Q6_K, scale) : 0;
  const std::size_t words_offset = has_half && half_offset == 0 ? 2 : 0;

  for (std::size_t block = 0; block < row_bytes; block += block_bytes) {
    for (std::size_t lane = 0; lane < lanes; ++lane) {
      const std::size_t in_rows = lane * row_bytes + block;
      const std::size_t in_panel = block * panel_rows;
      for (std::size_t word = 0; word < words; ++word) {
        copy(in_rows + words_offset + word * 4, in_panel + (word * panel_rows + first_lane + lane) * 4, 4);
      }
      if (has_half) copy(in_rows + half_offset, in_panel + words * panel_rows * 4 + (first_lane + lane) * 2, 2);
    }
  }
}

}  // namespace

void pack_panel(const Tensor& matrix, std::size_t index, std::byte* panel) {
  const std::size_t first_row = index * panel_rows;
  const std::byte* rows = matrix.row(first_row).data();
  for_each_piece(matrix, 0, std::min<std::size_t>(panel_rows, matrix.rows() - first_row),
                 [=](std::size_t in_rows, std::size_t in_panel, std::size_t size) {
                   std::memcpy(panel + in_panel, rows + in_rows, size);
                 });
}

void unpack_row(const Tensor& matrix, const std::byte* panels, std::size_t row, std::span<std::byte> out) {
  const std::byte* panel = panels + row / panel_rows * panel_rows * matrix.row_bytes();
  for_each_piece(matrix, row % panel_rows, 1, [=](std::size_t in_row, std::size_t in_panel, std::size_t size) {
    std::memcpy(&out[in_row], panel + in_panel, size);
  });
}

}  // namespace candor::cpu
