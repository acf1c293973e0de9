#version 450
// Attention for one row: QUERIES heads that share a KV head, over some of its pages. Here the time goes in waiting for
// memory, so all 256 threads work on one page, whose keys or values are asked for at once and while the other half is
// being used. That also spreads each request over every memory channel.
//
// For the keys a thread has one slot and a band of the dimensions; for the values, one pair of dimensions and a group
// of the slots. Grid: (head tiles * bound KV heads * splits, rows).
#include "prelude.glsl"
// Otherwise a driver moves the loads of values past the barriers, to where they are used.
#define CACHE_WORDS_QUALIFIER volatile
#include "attention.glsl"

layout(constant_id = 6) const uint PAIR_THREADS = 16;  // A power of two from 16 to 256, and at least HEAD_PAIRS.
layout(local_size_x = 256) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint BANDS = THREADS / PAGE_TOKENS;
const uint BAND_QUERIES = (QUERIES + BANDS - 1) / BANDS;
// A slab is what a thread loads at once: 16 registers at most.
const uint KEY_SLABS = (OCTETS + 4 * BANDS - 1) / (4 * BANDS);
const uint SLAB_OCTETS = (OCTETS + KEY_SLABS * BANDS - 1) / (KEY_SLABS * BANDS);
const uint QUERY_QUADS = 2 * KEY_SLABS * BANDS * SLAB_OCTETS;
const uint GROUP_SLOTS = PAGE_TOKENS * PAIR_THREADS / THREADS;
const uint MOST_SLAB_SLOTS = VALUE_TYPE == F16_CACHE ? 16 : 8;
const uint SLAB_SLOTS = GROUP_SLOTS < MOST_SLAB_SLOTS ? GROUP_SLOTS : MOST_SLAB_SLOTS;
const uint RESULT_ROUNDS = (QUERIES * PAIR_THREADS + THREADS - 1) / THREADS;

shared vec4 queries[QUERIES * QUERY_QUADS];  // Scaled, and padded with zeros.
shared float partials[QUERIES * THREADS];
shared float shares[QUERIES * PAGE_TOKENS];
shared float fades[QUERIES];
shared float sums[QUERIES];

uint row, first_head, last_head;
uint head_of(uint q) { return min(first_head + q, last_head); }

// A driver joins neighbouring loads. Those of one slot are used at once, whereas one query's would wait in registers.
uint share_at(uint q, uint slot) { return slot * QUERIES + q; }

uint own_slot() { return thread_index() % PAGE_TOKENS; }
uint own_band() { return thread_index() / PAGE_TOKENS; }
uint own_pair() { return min(thread_index() % PAIR_THREADS, HEAD_PAIRS - 1); }
uint own_first_slot() { return thread_index() / PAIR_THREADS * GROUP_SLOTS; }
// The softmax of each query is kept by one band.
uint own_query(uint j) { return j * BANDS + own_band(); }
uint own_octet(uint slab, uint i) { return (slab * BANDS + own_band()) * SLAB_OCTETS + i; }
// One beyond the head's edge repeats the last, and meets a query's zeros.
uint stored_octet(uint slab, uint i) {
  return 2 * OCTETS == QUERY_QUADS ? own_octet(slab, i) : min(own_octet(slab, i), OCTETS - 1);
}

uvec4 keys[SLAB_OCTETS];
uvec2 values[SLAB_SLOTS];
float tops[BAND_QUERIES];
float totals[BAND_QUERIES];  // Of this thread's slot only.
vec2 mixed[QUERIES];

void load_keys(uint start, uint slab) {
  [[unroll]] for (uint i = 0; i < SLAB_OCTETS; ++i) {
    keys[i] = load_key_octet(start, own_slot(), stored_octet(slab, i));
  }
}

void load_values(uint start, uint first) {
  [[unroll]] for (uint i = 0; i < SLAB_SLOTS; ++i) values[i] = load_value_pair(start, own_first_slot() + first + i, own_pair());
}

void prepare(uint split) {
  for (uint index = thread_index(); index < QUERIES * QUERY_QUADS; index += THREADS) {
    const uint query = row * group * kv_heads + head_of(index / QUERY_QUADS);
    queries[index] = scale * four_inputs(query, index % QUERY_QUADS, HEAD_WIDTH, HEAD_WIDTH == 4 * QUERY_QUADS);
  }
  [[unroll]] for (uint j = 0; j < BAND_QUERIES; ++j) {
    tops[j] = first_top(head_of(own_query(j)), split);
    totals[j] = own_slot() == 0 ? first_total(split) : 0;
    if (own_slot() == 0 && own_query(j) < QUERIES) set_top(own_query(j), tops[j]);
  }
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) mixed[q] = vec2(0);
}

// The first slab is on its way.
void score(uint start) {
  float scores[QUERIES];
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) scores[q] = 0;
  for (uint slab = 0; slab < KEY_SLABS; ++slab) {
    if (slab > 0) load_keys(start, slab);
    [[unroll]] for (uint i = 0; i < 2 * SLAB_OCTETS; ++i) {
      const vec4 key = four_keys(keys[i / 2], stored_octet(slab, i / 2), i % 2);
      [[unroll]] for (uint q = 0; q < QUERIES; ++q) {
        scores[q] = add_dot(scores[q], key, queries[q * QUERY_QUADS + 2 * own_octet(slab, 0) + i]);
      }
    }
  }
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) partials[q * THREADS + thread_index()] = scores[q];
}

// Turns the bands' partial scores into shares, and says by how much what has been summed so far must fade.
void soften(bool visible) {
  float scores[BAND_QUERIES];
  [[unroll]] for (uint j = 0; j < BAND_QUERIES; ++j) {
    const uint q = min(own_query(j), QUERIES - 1);
    scores[j] = 0;
    [[unroll]] for (uint band = 0; band < BANDS; ++band) scores[j] += partials[q * THREADS + band * PAGE_TOKENS + own_slot()];
    raise_top_together(q, visible ? scores[j] : MASKED);
  }
  barrier();
  [[unroll]] for (uint j = 0; j < BAND_QUERIES; ++j) {
    if (own_query(j) >= QUERIES) continue;
    const float top = top_of(own_query(j));
    const float share = visible ? exp2(scores[j] - top) : 0, fade = exp2(tops[j] - top);
    tops[j] = top;
    totals[j] = fma(totals[j], fade, share);
    shares[share_at(own_query(j), own_slot())] = share;
    if (own_slot() == 0) fades[own_query(j)] = fade;
  }
}

// `lag` is that of the page's first slot.
void mix_slab(uint first, uint lag) {
  const uint slot = own_first_slot() + first;
  // Slots out of sight have no share, but may hold NaN.
  if (!sees_whole_page(lag, lag)) {
    [[unroll]] for (uint i = 0; i < SLAB_SLOTS; ++i) values[i] = is_in_sight(lag - slot - i) ? values[i] : uvec2(0);
  }
  [[unroll]] for (uint i = 0; i < SLAB_SLOTS; ++i) {
    const vec2 value = two_values(values[i], own_pair());
    [[unroll]] for (uint q = 0; q < QUERIES; ++q) mixed[q] = fma(vec2(shares[share_at(q, slot + i)]), value, mixed[q]);
  }
}

// The first slab is on its way. A driver would keep a loop of one turn, and a second set of registers for it.
void mix_values(uint start, uint lag) {
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) mixed[q] *= fades[q];
  if (GROUP_SLOTS == SLAB_SLOTS) {
    mix_slab(0, lag);
    return;
  }
  [[dont_unroll]] for (uint first = 0; first < GROUP_SLOTS; first += SLAB_SLOTS) {
    if (first > 0) load_values(start, first);
    mix_slab(first, lag);
  }
}

// Adds up the groups of slots, one dimension of each pair at a time, because shared memory has room for no more.
void store_results(uint split) {
  const uint thread = thread_index(), pair = thread % PAIR_THREADS;
  [[unroll]] for (uint j = 0; j < BAND_QUERIES; ++j) {
    if (own_query(j) < QUERIES) shares[share_at(own_query(j), own_slot())] = totals[j];
  }
  vec2 results[RESULT_ROUNDS];
  [[unroll]] for (uint side = 0; side < 2; ++side) {
    [[unroll]] for (uint q = 0; q < QUERIES; ++q) partials[q * THREADS + thread] = mixed[q][side];
    barrier();
    if (side == 0 && thread < QUERIES) {
      float sum = 0;
      [[unroll]] for (uint slot = 0; slot < PAGE_TOKENS; ++slot) sum += shares[share_at(thread, slot)];
      sums[thread] = sum;
    }
    [[unroll]] for (uint i = 0; i < RESULT_ROUNDS; ++i) {
      const uint q = min((i * THREADS + thread) / PAIR_THREADS, QUERIES - 1);
      results[i][side] = 0;
      [[unroll]] for (uint other = 0; other < THREADS; other += PAIR_THREADS) {
        results[i][side] += partials[q * THREADS + other + pair];
      }
    }
    if (side == 0) barrier();
  }
  [[unroll]] for (uint i = 0; i < RESULT_ROUNDS; ++i) {
    const uint q = (i * THREADS + thread) / PAIR_THREADS;
    if (q >= QUERIES || first_head + q > last_head || 2 * pair >= HEAD_WIDTH) continue;
    store_pair(row, first_head + q, split, pair, results[i], top_of(q), sums[q]);
  }
}

void main() {
  // Tiles that read the same pages are launched together, so that one fetch from memory serves them all.
  const uint head_tiles = divide_up(group, QUERIES);
  const uint split = gl_WorkGroupID.x / head_tiles % splits, bound_head = gl_WorkGroupID.x / head_tiles / splits;
  const uint group_start = (first_kv_head + bound_head) * group;
  row = gl_WorkGroupID.y;
  first_head = group_start + gl_WorkGroupID.x % head_tiles * QUERIES;
  last_head = group_start + group - 1;

  const uint horizon = horizon_of(row), last_page = horizon / PAGE_TOKENS;
  uint page = first_in_sight(horizon) / PAGE_TOKENS + split;
  uint next = page_of(bound_head, row, min(page, last_page));
  load_keys(next, 0);
  prepare(split);
  barrier();
  for (; page <= last_page; page += splits) {
    const uint start = next, lag = horizon - page * PAGE_TOKENS;
    next = page_of(bound_head, row, min(page + splits, last_page));
    score(start);
    load_values(start, 0);
    barrier();
    soften(is_in_sight(lag - own_slot()));
    barrier();
    load_keys(next, 0);  // Even after the last page: behind a branch, waiting for the values would wait for these too.
    mix_values(start, lag);
  }
  barrier();
  store_results(split);
}
