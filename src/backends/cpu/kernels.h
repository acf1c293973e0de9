#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "backends/cpu/paged_cache.h"
#include "plan/activation.h"
#include "quant/weight_type.h"

// The inner loops, written once in kernels/ and compiled for each instruction set. Each runs on one thread and
// allocates nothing.
namespace candor::cpu {

inline constexpr std::size_t group_columns = 32;
// Matmuls go through their inputs in chunks this deep, so that a strip of unpacked weights stays in the L1 cache.
inline constexpr std::size_t chunk_columns = 256;
inline constexpr std::size_t chunk_groups = chunk_columns / group_columns;
// Kernels work on whole tiles of tokens, so their buffers have room for a multiple of every tile height.
inline constexpr std::size_t token_padding = 12;

// 32 activations, rounded to scale * q.
struct ActivationGroup {
  std::array<std::int8_t, group_columns> q;
  float scale;
  float scaled_sum;  // scale * sum(q), which a weight group's offset multiplies.
  // Of q: the first 16, the last 16 and all, in the form that suits the instruction set. They undo zero points.
  std::array<std::uint32_t, 3> negative_sums;
};

// out[token][row] = sum over columns of in[token][column] * matrix[row][column], for part of a matrix.
struct Product {
  WeightType type;
  const std::byte* panels;
  std::size_t panel_bytes;
  std::size_t rows;  // A multiple of strip_rows.
  std::size_t columns;
  std::size_t tokens;
  const float* in;                   // [tokens][columns], for float weights
  const ActivationGroup* quantized;  // [chunk][token][chunk_groups], for quantized weights
  std::size_t chunk_stride;          // In groups.
  float* out;                        // [padded tokens][rows]
  bool bypass_caches;                // Whether weights that are read only once had better not be kept.
};

// Queries that share a KV head, over a range of its pages. The results are not yet divided by `totals`.
struct AttentionTile {
  static constexpr std::size_t max_queries = 48;

  const PagedCache* cache;
  std::size_t kv_head;
  const std::uint32_t* pages;
  std::size_t first_page;
  std::size_t end_page;
  std::size_t count;
  const float* queries;         // [count][head_width], already scaled
  const std::uint32_t* starts;  // [count], ascending: the first position that each query sees
  const std::uint32_t* ends;    // [count], ascending: and the one after its last
  float* results;               // [count][padded width]: sum of exp(score - top) * value
  float* tops;                  // [count]: the largest score
  float* totals;                // [count]: sum of exp(score - top)
};

// See op::Norm. Each pointer may be null.
struct NormRun {
  std::size_t count = 0;
  float epsilon = 0;
  const float* scale = nullptr;
  bool centred = false;
  const float* bias = nullptr;
  const float* residual = nullptr;
  float factor = 1;
};

// See op::Activate. `gated` may be null, and `out` may be `in`.
struct ActivationRun {
  Activation activation;
  const float* in;
  const float* gated;
  std::size_t count;
  float* out;
  float stretch = 1;
};

// Some columns of one row of op::CausalConvolution.
struct ConvolutionRow {
  const float* const* inputs;  // [taps], oldest first
  std::size_t taps;
  const float* filters;
  std::size_t filter_stride;
  std::size_t count;
  float* out;
};

// Some columns of one head of op::DeltaScan, through a run. Strides are between tokens.
struct ScanStrip {
  static constexpr std::size_t max_columns = 32;

  std::size_t tokens;
  std::size_t key_width;
  std::size_t columns;
  const float* queries;         // Normed and scaled.
  const float* keys;            // Normed.
  const float* gates;           // The decay and the strength, as factors.
  std::size_t prepared_stride;  // Of those three.
  const float* values;
  std::size_t values_stride;
  const float* from;  // [key_width][columns]; null for zeros
  float* to;          // May be `from`.
  float* out;
  std::size_t out_stride;
};

struct Kernels {
  std::string_view name;
  void (*multiply)(const Product& product);
  // Rounds one token's activations; `groups` is its place in the first chunk.
  void (*quantize)(const float* in, std::size_t columns, ActivationGroup* groups, std::size_t chunk_stride);
  void (*attend)(const AttentionTile& tile);
  void (*norm)(const NormRun& run, const float* in, float* out);
  void (*activate)(const ActivationRun& run);
  void (*convolve)(const ConvolutionRow& row);
  void (*scan)(const ScanStrip& strip);
  void (*narrow_to_f16)(const float* in, std::size_t count, std::uint16_t* out);
  // Adds up `count` words, a multiple of 64, as fast as they can be read.
  std::uint32_t (*read)(const std::uint32_t* words, std::size_t count);
};

const Kernels& avx512_vnni_kernels();
const Kernels& avx512_kernels();
const Kernels& avx_vnni_kernels();
const Kernels& avx2_kernels();
const Kernels& neon_kernels();
const Kernels& portable_kernels();

// Those that this processor can run, best first.
std::vector<const Kernels*> usable_kernels();
// A ladder from the rung of this name on, in any letter case and with or without its punctuation.
std::vector<const Kernels*> kernels_from(std::vector<const Kernels*> ladder, std::string_view name);

}  // namespace candor::cpu
