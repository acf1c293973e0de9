#pragma once

#include <cstddef>
#include <span>

#include "quant/tensor.h"

// How the CPU stores a matrix. Sixteen rows form a panel, and a panel's blocks are interleaved by 32-bit words: word j
// of all sixteen rows, then word j + 1. A vector load thus gives each lane one word of its own row, and a kernel
// unpacks sixteen blocks at once with no shuffle and no horizontal sum. The bytes that some blocks have left over
// (a lone scale, or a whole 16-bit weight) follow the words. A panel is as large as its rows were in the file.
namespace candor::cpu {

inline constexpr std::size_t panel_rows = 16;
// Matrices are padded with zeros to a multiple of this, the widest tile.
inline constexpr std::size_t strip_rows = 2 * panel_rows;

// Writes panel `index` of the matrix, panel_rows * row_bytes() long. Rows past the matrix's end are left alone.
void pack_panel(const Tensor& matrix, std::size_t index, std::byte* panel);

// Restores one row of a packed matrix to its form in the file.
void unpack_row(const Tensor& matrix, const std::byte* panels, std::size_t row, std::span<std::byte> out);

}  // namespace candor::cpu
