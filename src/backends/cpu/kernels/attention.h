#pragma once

#include "backends/cpu/kernels/float_matmul.h"

// Attention a page at a time, with a running softmax: only one page's scores exist at once.
namespace candor::cpu::CANDOR_ISA {

inline constexpr float minus_infinity = -std::numeric_limits<float>::infinity();

// A product with `columns` adjacent outputs, a multiple of `lanes`.
inline void multiply_columns(FloatProduct<F16> p, std::size_t rows, std::size_t columns) {
  while (columns > 0) {
    const bool wide = columns >= attention_vectors * lanes;
    (wide ? multiply_rows<attention_vectors, F16> : multiply_rows<1, F16>)(p, rows);
    const std::size_t done = wide ? attention_vectors * lanes : lanes;
    p.right += done;
    p.out += done;
    columns -= done;
  }
}

// Turns a query's scores for one page, of which it sees the first `visible`, into weights, and rescales what it has
// gathered so far if the page holds a new top score.
inline void weigh_scores(const AttentionTile& tile, std::size_t query, float* scores, std::size_t visible,
                         Floats& totals) {
  constexpr std::size_t vectors = page_tokens / lanes;
  std::fill(scores + visible, scores + page_tokens, minus_infinity);

  const float old_top = tile.tops[query];
  Floats tops = splat(old_top);
  for (std::size_t v = 0; v < vectors; ++v) tops = larger(load<Floats>(scores + v * lanes), tops);
  const float top = fold<Fold::max>(tops);
  if (top > old_top) {
    const Floats shrink = exponential(splat(old_top - top));
    const std::size_t width = padded_head_width(tile.head_width);
    float* result = tile.results + query * width;
    for (std::size_t d = 0; d < width; d += lanes) store(result + d, load<Floats>(result + d) * shrink);
    totals *= shrink;
    tile.tops[query] = top;
  }
  for (std::size_t v = 0; v < vectors; ++v) {
    const Floats weights = exponential(load<Floats>(scores + v * lanes) - top);
    store(scores + v * lanes, weights);
    totals += weights;
  }
}

inline void attend(const AttentionTile& tile) {
  const std::size_t width = padded_head_width(tile.head_width);
  alignas(cache_line_bytes) float scores[AttentionTile::max_queries][page_tokens];
  Floats totals[AttentionTile::max_queries];
  for (std::size_t query = 0; query < tile.count; ++query) totals[query] = Floats{};
  std::fill_n(tile.results, tile.count * width, 0.0F);
  std::fill_n(tile.tops, tile.count, minus_infinity);

  std::size_t first = 0;  // The queries before this one see nothing of the current page.
  for (std::size_t page = tile.first_page; page < tile.end_page; ++page) {
    const std::size_t start = page * page_tokens;
    while (tile.lengths[first] <= start) ++first;
    const std::size_t queries = tile.count - first;
    // Slots past this may hold NaN, which a weight of zero would not hide, so the values stop here.
    const std::size_t filled = std::min<std::size_t>(page_tokens, tile.lengths[tile.count - 1] - start);
    const std::uint16_t* keys = tile.cache + tile.pages[page] * tile.page_halves;

    multiply_columns({tile.queries + first * tile.head_width, tile.head_width, keys, page_tokens, lanes,
                      tile.head_width, scores[first], page_tokens, false},
                     queries, (filled + lanes - 1) / lanes * lanes);
    for (std::size_t query = first; query < tile.count; ++query) {
      weigh_scores(tile, query, scores[query], std::min<std::size_t>(page_tokens, tile.lengths[query] - start),
                   totals[query]);
    }
    multiply_columns({scores[first], page_tokens, keys + tile.head_width * page_tokens, width, lanes, filled,
                      tile.results + first * width, width, true},
                     queries, width);
  }
  for (std::size_t query = 0; query < tile.count; ++query) tile.totals[query] = fold<Fold::sum>(totals[query]);
}

}  // namespace candor::cpu::CANDOR_ISA
