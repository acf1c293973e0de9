// What the attention kernels have in common: their arguments, reading the cache, and writing results.
//
// With several splits, each takes every splits-th page and writes [row][head][split] records for attention_merge: the
// mixed values, not yet divided, then the top score and the sum of the shares. Vector: the sinks.
#include "activation.glsl"
#include "cache.glsl"

layout(constant_id = 4) const bool SINKS = false;
layout(constant_id = 5) const uint QUERIES = 4;  // Of a workgroup. They share a KV head.

const float LOG2_E = 1.4426950408889634;
const float MASKED = -1e38;  // The top of no scores. Finite, so that a difference of two is zero.
const float HIDDEN = -2e38;  // A score that has no share even then.

layout(binding = CACHE_BINDING) readonly buffer CacheQuads { uvec4 cache_quads[]; };
layout(binding = CACHE_BINDING) readonly buffer CachePairs { uvec2 cache_pairs[]; };
#ifndef CACHE_WORDS_QUALIFIER
#define CACHE_WORDS_QUALIFIER
#endif
layout(binding = CACHE_BINDING) CACHE_WORDS_QUALIFIER readonly buffer CacheWords { uint cache_words[]; };

layout(push_constant) uniform Arguments {
  uint group;  // Query heads for each KV head.
  uint kv_heads;
  uint first_kv_head;
  uint pages;
  uint rows;
  uint splits;
  float scale;  // Includes log2(e): the scores are exponents of 2.
  uint window;
  uint causal;
  Columns gates;  // In the residual's binding; perhaps of no columns.
};

// The last position that a row sees, and the first that is in sight of that.
uint horizon_of(uint row) { return position_of(causal != 0 ? row : run_end(row) - 1); }
uint first_in_sight(uint horizon) { return window == 0 ? 0 : max(horizon + 1, window) - window; }
// `lag` is how far a position is behind the horizon. Out of sight ahead, it wraps around.
bool is_in_sight(uint lag) { return lag < (window == 0 ? 1u << 31 : window); }

// For the lags of a page's first slot behind the first and the last of some rows.
bool sees_whole_page(uint first_lag, uint last_lag) {
  return is_in_sight(first_lag - (PAGE_TOKENS - 1)) && is_in_sight(last_lag);
}

// How a softmax starts: with the sink, in one of the splits.
float first_top(uint head, uint split) { return SINKS && split == 0 ? LOG2_E * vector_at(0, head) : MASKED; }
float first_total(uint split) { return SINKS && split == 0 ? 1 : 0; }

// Each query's top score so far, as an integer of the same order, which an atomic can compare.
shared int top_ranks[QUERIES];

int reorder(int bits) { return bits ^ (bits >> 31 & 0x7FFFFFFF); }
float top_of(uint q) { return intBitsToFloat(reorder(top_ranks[q])); }
void set_top(uint q, float top) { top_ranks[q] = reorder(floatBitsToInt(top)); }
void raise_top(uint q, float score) { atomicMax(top_ranks[q], reorder(floatBitsToInt(score))); }

// Of the threads that raise a top together.
bool is_true_for_any(bool condition) {
#ifdef SUBGROUP
  return subgroupAny(condition);
#else
  return condition;
#endif
}

// For a whole subgroup at once, with one `q`.
void raise_top_together(uint q, float score) {
#ifdef SUBGROUP
  score = subgroupMax(score);
  if (!subgroupElect()) return;
#endif
  raise_top(q, score);
}

uint page_of(uint bound_head, uint row, uint index) {
  return page_start(bound_head, pages, page_at(page_table_of(row, window), index));
}

uvec4 load_key_levels(uint start, uint slot, uint octet) {
  if (KEY_TYPE == F16_CACHE) return cache_quads[start / 4 + key_octet(0, slot, octet) / 4];
  const uint word = key_octet(start, slot, octet);
  const uvec2 levels = KEY_TYPE == Q8_CACHE ? cache_pairs[word / 2] : uvec2(cache_words[word]);
  return uvec4(levels, 0, 0);
}

// For a quantized type, the last word has the octet's step.
uvec4 load_key_octet(uint start, uint slot, uint octet) {
  uvec4 loaded = load_key_levels(start, slot, octet);
  if (KEY_TYPE != F16_CACHE) loaded.w = cache_words[key_steps(start, slot, octet / 8)];
  return loaded;
}

// Levels `first` and `first` + 1 of a word.
vec2 two_levels(uint type, uint word, uint first) {
  const int bits = type == Q8_CACHE ? 8 : 4;
  return vec2(bitfieldExtract(int(word), bits * int(first), bits), bitfieldExtract(int(word), bits * int(first + 1), bits));
}

vec4 four_keys(uvec4 loaded, uint octet, uint side) {
  if (KEY_TYPE == F16_CACHE) return unpack_halves(loaded[2 * side], loaded[2 * side + 1]);
  const uint first = KEY_TYPE == Q8_CACHE ? 0 : 4 * side;
  const float step_size = unpackHalf2x16(loaded.w >> octet / 4 % 2 * 16).x;
  return step_size * vec4(two_levels(KEY_TYPE, loaded[side], first), two_levels(KEY_TYPE, loaded[side], first + 2));
}

uint word_pairs() { return 4 / octet_words(VALUE_TYPE); }

// The word that holds a pair of dimensions and, for a quantized type, the word that holds their step.
uvec2 load_value_pair(uint start, uint slot, uint pair) {
  const uint levels = cache_words[value_levels(start, slot) + pair / word_pairs()];
  if (VALUE_TYPE == F16_CACHE) return uvec2(levels, 0);
  return uvec2(levels, cache_words[value_steps(start, slot) + pair / CACHE_GROUP]);
}

vec2 two_values(uvec2 loaded, uint pair) {
  if (VALUE_TYPE == F16_CACHE) return unpackHalf2x16(loaded.x);
  const float step_size = unpackHalf2x16(loaded.y >> 2 * pair / CACHE_GROUP % 2 * 16).x;
  return step_size * two_levels(VALUE_TYPE, loaded.x, pair % word_pairs() * 2);
}

// The same for four dimensions.
uvec2 load_value_quad(uint start, uint slot, uint quad) {
  if (VALUE_TYPE == F16_CACHE) return cache_pairs[start / 2 + value_levels(0, slot) / 2 + quad];
  return load_value_pair(start, slot, 2 * quad);
}

vec4 four_values(uvec2 loaded, uint quad) {
  if (VALUE_TYPE == F16_CACHE) return unpack_halves(loaded.x, loaded.y);
  return vec4(two_values(loaded, 2 * quad), two_values(loaded, 2 * quad + 1));
}

// Dimensions 2 * pair and 2 * pair + 1 of one query's result. `top` and `total` are those of its softmax so far.
void store_pair(uint row, uint head, uint split, uint pair, vec2 mixed, float top, float total) {
  const uint query = row * group * kv_heads + head, d = 2 * pair;
  const uint start = splits == 1 ? query * HEAD_WIDTH : (query * splits + split) * (HEAD_WIDTH + 2);
  if (splits == 1) {
    mixed /= total;
    const uint gate = index_in(gates, row, head * HEAD_WIDTH + d);
    if (gates.count != 0) mixed *= vec2(sigmoid(residuals[gate]), sigmoid(residuals[gate + 1]));
  } else if (pair == 0) {
    outputs[start + HEAD_WIDTH] = top;
    outputs[start + HEAD_WIDTH + 1] = total;
  }
  outputs[start + d] = mixed.x;
  outputs[start + d + 1] = mixed.y;
}

// The same for four dimensions, of which any may lie beyond the head's edge.
void store_quad(uint row, uint head, uint split, uint quad, vec4 mixed, float top, float total) {
  if (4 * quad >= HEAD_WIDTH) return;
  store_pair(row, head, split, 2 * quad, mixed.xy, top, total);
  if (HEAD_WIDTH % 4 == 0 || 4 * quad + 2 < HEAD_WIDTH) store_pair(row, head, split, 2 * quad + 1, mixed.zw, top, total);
}
