#version 450
// Causal attention with a running softmax. A workgroup takes TILE_ROWS rows of TILE_HEADS query heads that share a KV
// head, and walks their pages: each thread scores one slot against all the queries, then mixes all the slots' values
// into its own dimensions. Only one page of scores ever exists.
//
// With several splits, each takes every splits-th page and writes [row][head][split] records for attention_merge: the
// mixed values, not yet divided, then the top score and the sum of the shares.
// Grid: (bound KV heads * head tiles * splits, rows / TILE_ROWS).
#include "prelude.glsl"
#include "cache.glsl"

layout(constant_id = 2) const uint TILE_ROWS = 1;
layout(constant_id = 3) const uint TILE_HEADS = 1;
layout(local_size_x = 64) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint QUERIES = TILE_ROWS * TILE_HEADS;
const uint QUERY_QUADS = (QUERIES + 3) / 4;
const uint THREAD_WORDS = (HEAD_WORDS + THREADS - 1) / THREADS;
const uint SLOTS_AT_ONCE = 4;  // Their loads overlap.
const float MASKED = -3e38;    // Finite, so that a difference of two is zero.

layout(binding = CACHE_BINDING) readonly buffer CacheQuads { uvec4 cache_quads[]; };
layout(binding = CACHE_BINDING) readonly buffer CacheWords { uint cache_words[]; };

layout(push_constant) uniform Arguments {
  uint group;  // Query heads for each KV head.
  uint kv_heads;
  uint first_kv_head;
  uint pages;
  uint rows;
  uint splits;
  float scale;  // Includes log2(e): the scores are exponents of 2.
};

shared vec4 shares[QUERY_QUADS * PAGE_TOKENS];
shared vec4 partials[QUERY_QUADS * THREADS];

// Query q is row q / TILE_HEADS and head q % TILE_HEADS of the tile. Those beyond its edge repeat the last.
uint first_row, last_row, first_head, last_head;
uint row_of(uint q) { return min(first_row + q / TILE_HEADS, last_row); }
uint index_of(uint q) { return row_of(q) * group * kv_heads + min(first_head + q % TILE_HEADS, last_head); }

vec4 tops[QUERY_QUADS];
vec4 totals[QUERY_QUADS];  // Of this thread's slots only.
vec2 mixed[QUERIES][THREAD_WORDS];

vec4 combine(vec4 a, vec4 b, bool take_max) { return take_max ? max(a, b) : a + b; }

// The largest or the sum of each value across the workgroup.
void reduce(inout vec4 values[QUERY_QUADS], bool take_max) {
#ifdef SUBGROUP
  const uint count = THREADS / SUBGROUP_SIZE;
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) {
    values[i] = take_max ? subgroupMax(values[i]) : subgroupAdd(values[i]);
    if (count > 1 && subgroupElect()) partials[i * THREADS + gl_SubgroupID] = values[i];
  }
  if (count == 1) return;
#else
  const uint count = 8;
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) partials[i * THREADS + thread_index()] = values[i];
  barrier();
  if (thread_index() < QUERY_QUADS * count) {
    const uint own = thread_index() / count * THREADS + thread_index() % count;
    vec4 result = partials[own];
    [[unroll]] for (uint j = count; j < THREADS; j += count) result = combine(result, partials[own + j], take_max);
    partials[own] = result;
  }
#endif
  barrier();
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) {
    values[i] = partials[i * THREADS];
    for (uint j = 1; j < count; ++j) values[i] = combine(values[i], partials[i * THREADS + j], take_max);
  }
}

void score(uint start, out vec4 scores[QUERY_QUADS]) {
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) scores[i] = vec4(0);
  uvec4 next = cache_quads[key_quad(start, thread_index(), 0)];
  [[dont_unroll]] for (uint quad = 0; quad < KEY_QUADS; ++quad) {
    const vec4 key[2] = {unpack_halves(next.x, next.y), unpack_halves(next.z, next.w)};
    next = cache_quads[key_quad(start, thread_index(), min(quad + 1, KEY_QUADS - 1))];
    [[unroll]] for (uint q = 0; q < QUERIES; ++q) {
      [[unroll]] for (uint j = 0; j < 2; ++j) {
        const vec4 query = four_inputs(index_of(q), 2 * quad + j, HEAD_WIDTH, HEAD_WIDTH % 8 == 0);
        scores[q / 4][q % 4] = add_dot(scores[q / 4][q % 4], key[j], query);
      }
    }
  }
}

// Turns the scores into shares, and brings what has been summed so far to the new top scores.
void soften(vec4 scores[QUERY_QUADS], uint position, uint first_position) {
  bvec4 visible[QUERY_QUADS];
  vec4 page_tops[QUERY_QUADS];
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) {
    [[unroll]] for (uint j = 0; j < 4; ++j) visible[i][j] = position <= first_position + row_of(4 * i + j) - first_row;
    page_tops[i] = scores[i] = mix(vec4(MASKED), scores[i] * scale, visible[i]);
  }
  reduce(page_tops, true);
  vec4 fades[QUERY_QUADS];
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) {
    const vec4 top = max(tops[i], page_tops[i]);
    const vec4 share = mix(vec4(0), exp2(scores[i] - top), visible[i]);
    fades[i] = exp2(tops[i] - top);
    tops[i] = top;
    totals[i] = fma(totals[i], fades[i], share);
    shares[i * PAGE_TOKENS + thread_index()] = share;
  }
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) {
    [[unroll]] for (uint w = 0; w < THREAD_WORDS; ++w) mixed[q][w] *= fades[q / 4][q % 4];
  }
}

// Slots after `last_slot` have no share but may hold NaN, so they are never read.
void mix_values(uint start, uint last_slot) {
  if (thread_index() >= HEAD_WORDS) return;
  [[dont_unroll]] for (uint first = 0; first <= last_slot; first += SLOTS_AT_ONCE) {
    [[unroll]] for (uint i = 0; i < SLOTS_AT_ONCE; ++i) {
      [[unroll]] for (uint w = 0; w < THREAD_WORDS; ++w) {
        const uint word = min(w * THREADS + thread_index(), HEAD_WORDS - 1);
        const vec2 value = unpackHalf2x16(cache_words[value_word(start, min(first + i, last_slot), word)]);
        [[unroll]] for (uint q = 0; q < QUERIES; ++q) {
          mixed[q][w] = fma(vec2(shares[q / 4 * PAGE_TOKENS + first + i][q % 4]), value, mixed[q][w]);
        }
      }
    }
  }
}

void store_results(uint split) {
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) {
    if (first_row + q / TILE_HEADS > last_row || first_head + q % TILE_HEADS > last_head) continue;
    const float total = totals[q / 4][q % 4];
    const uint start = splits == 1 ? index_of(q) * HEAD_WIDTH : (index_of(q) * splits + split) * (HEAD_WIDTH + 2);
    [[unroll]] for (uint w = 0; w < THREAD_WORDS; ++w) {
      const uint d = 2 * (w * THREADS + thread_index());
      if (d >= HEAD_WIDTH) continue;
      const vec2 pair = mixed[q][w] / (splits == 1 ? total : 1);
      outputs[start + d] = pair.x;
      outputs[start + d + 1] = pair.y;
    }
    if (splits > 1 && thread_index() < 2) {
      outputs[start + HEAD_WIDTH + thread_index()] = thread_index() == 0 ? tops[q / 4][q % 4] : total;
    }
  }
}

// For rows first_row to last_row, which belong to one sequence.
void attend(uint bound_head, uint split) {
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) {
    tops[i] = vec4(MASKED);
    totals[i] = vec4(0);
  }
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) {
    [[unroll]] for (uint w = 0; w < THREAD_WORDS; ++w) mixed[q][w] = vec2(0);
  }
  const uint first_position = position_of(first_row), last_position = first_position + last_row - first_row;
  for (uint page = split; page <= last_position / PAGE_TOKENS; page += splits) {
    const uint start = page_start(bound_head, pages, page_at(page_table_of(first_row), page));
    vec4 scores[QUERY_QUADS];
    score(start, scores);
    soften(scores, page * PAGE_TOKENS + thread_index(), first_position);
    barrier();
    mix_values(start, min(last_position - page * PAGE_TOKENS, PAGE_TOKENS - 1));
    barrier();
  }
  reduce(totals, false);
  store_results(split);
  barrier();
}

void main() {
  const uint head_tiles = divide_up(group, TILE_HEADS);
  const uint head_tile = gl_WorkGroupID.x / splits, bound_head = head_tile / head_tiles;
  const uint group_start = (first_kv_head + bound_head) * group;
  first_head = group_start + head_tile % head_tiles * TILE_HEADS;
  last_head = group_start + group - 1;

  const uint end = min((gl_WorkGroupID.y + 1) * TILE_ROWS, rows);
  for (first_row = gl_WorkGroupID.y * TILE_ROWS; first_row < end; first_row = last_row + 1) {
    last_row = TILE_ROWS == 1 ? first_row : end - 1;
    while (TILE_ROWS > 1 && page_table_of(last_row) != page_table_of(first_row)) --last_row;
    attend(bound_head, gl_WorkGroupID.x % splits);
  }
}
