// A tile of attention in fp32. A thread scores one slot against all the queries, which are the same for every thread and
// so come through a Radeon's scalar registers. Then it mixes all the slots' values into four dimensions of some queries.
layout(constant_id = 7) const uint QUAD_THREADS = 16;  // 16, 32 or 64: those that have the same queries while mixing.
layout(local_size_x = 64) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint QUERY_QUADS = QUERIES / 4;
const uint OWN_QUERIES = QUERIES * QUAD_THREADS / THREADS;
const uint THREAD_QUADS = (2 * OCTETS + THREADS - 1) / THREADS;
const uint SLOTS_AT_ONCE = 4 / THREAD_QUADS;
const uint SHARE_STRIDE = PAGE_TOKENS + 1;  // Odd, so that threads with other queries read other banks.

shared vec4 shares[QUERY_QUADS * SHARE_STRIDE];
// Thread q writes those of query q.
shared float tops[QUERIES];
shared float fades[QUERIES];

uint own_first_query() { return thread_index() / QUAD_THREADS * OWN_QUERIES; }
uint own_quad(uint w) { return w * THREADS + thread_index() % QUAD_THREADS; }
uint stored_quad(uint w) { return min(own_quad(w), 2 * OCTETS - 1); }

vec4 totals[QUERY_QUADS];  // Of this thread's slot only.
vec4 mixed[OWN_QUERIES][THREAD_QUADS];

void begin(uint split) {
  const uint thread = thread_index();
  if (thread < QUERIES) set_top(thread, tops[thread] = first_top(head_of(thread), split));
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) totals[i] = vec4(thread == 0 ? first_total(split) : 0);
  [[unroll]] for (uint q = 0; q < OWN_QUERIES; ++q) {
    [[unroll]] for (uint w = 0; w < THREAD_QUADS; ++w) mixed[q][w] = vec4(0);
  }
}

void score(uint start, out float scores[QUERIES]) {
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) scores[q] = 0;
  uvec4 next = load_key_octet(start, thread_index(), 0);
  [[dont_unroll]] for (uint octet = 0; octet < OCTETS; ++octet) {
    const vec4 key[2] = {four_keys(next, octet, 0), four_keys(next, octet, 1)};
    next = load_key_octet(start, thread_index(), min(octet + 1, OCTETS - 1));
    [[unroll]] for (uint q = 0; q < QUERIES; ++q) {
      [[unroll]] for (uint j = 0; j < 2; ++j) {
        scores[q] = add_dot(scores[q], key[j], four_inputs(index_of(q), 2 * octet + j, HEAD_WIDTH, HEAD_WIDTH % 8 == 0));
      }
    }
  }
}

// Turns the scores into shares, and brings what has been summed so far to the new top scores. After the first pages a
// score seldom beats its top, so threads seldom have to compare theirs.
void soften(float scores[QUERIES], uint lag, bool is_whole) {
  const uint thread = thread_index();
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) scores[q] *= scale;
  if (!is_whole) {
    [[unroll]] for (uint q = 0; q < QUERIES; ++q) scores[q] = is_in_sight(lag - thread + lead_of(q)) ? scores[q] : HIDDEN;
  }
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) {
    if (is_true_for_any(scores[q] > tops[q])) raise_top_together(q, scores[q]);
  }
  barrier();
  if (thread < QUERIES) {
    fades[thread] = exp2(tops[thread] - top_of(thread));
    tops[thread] = top_of(thread);
  }
  vec4 own_shares[QUERY_QUADS];
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) own_shares[q / 4][q % 4] = exp2(scores[q] - top_of(q));
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) shares[i * SHARE_STRIDE + thread] = own_shares[i];
  barrier();
  [[unroll]] for (uint q = 0; q < QUERIES; ++q) totals[q / 4][q % 4] = fma(totals[q / 4][q % 4], fades[q], own_shares[q / 4][q % 4]);
  [[unroll]] for (uint q = 0; q < OWN_QUERIES; ++q) {
    [[unroll]] for (uint w = 0; w < THREAD_QUADS; ++w) mixed[q][w] *= fades[own_first_query() + q];
  }
}

uvec2 next_values[SLOTS_AT_ONCE][THREAD_QUADS];

void load_values(uint start, uint first) {
  [[unroll]] for (uint i = 0; i < SLOTS_AT_ONCE; ++i) {
    [[unroll]] for (uint w = 0; w < THREAD_QUADS; ++w) next_values[i][w] = load_value_quad(start, first + i, stored_quad(w));
  }
}

// The first values are on their way.
void mix_values(uint start, uint lag, bool is_whole) {
  const uint end = min(lag + lead_of(QUERIES - 1) + 1, PAGE_TOKENS);
  [[dont_unroll]] for (uint first = 0; first < end; first += SLOTS_AT_ONCE) {
    uvec2 values[SLOTS_AT_ONCE][THREAD_QUADS];
    [[unroll]] for (uint i = 0; i < SLOTS_AT_ONCE; ++i) {
      [[unroll]] for (uint w = 0; w < THREAD_QUADS; ++w) values[i][w] = next_values[i][w];
    }
    if (!is_whole) {
      [[unroll]] for (uint i = 0; i < SLOTS_AT_ONCE; ++i) {
        [[unroll]] for (uint w = 0; w < THREAD_QUADS; ++w) values[i][w] = is_ever_seen(lag - first - i) ? values[i][w] : uvec2(0);
      }
    }
    load_values(start, (first + SLOTS_AT_ONCE) % PAGE_TOKENS);
    [[unroll]] for (uint i = 0; i < SLOTS_AT_ONCE; ++i) {
      [[unroll]] for (uint w = 0; w < THREAD_QUADS; ++w) {
        const vec4 value = four_values(values[i][w], stored_quad(w));
        [[unroll]] for (uint q = 0; q < OWN_QUERIES; ++q) {
          const vec4 four = shares[(own_first_query() / 4 + q / 4) * SHARE_STRIDE + first + i];
          mixed[q][w] = fma(vec4(four[q % 4]), value, mixed[q][w]);
        }
      }
    }
  }
}

// `lag` is how far the page's first slot is behind the last that the first query sees.
void take_page(uint start, uint lag, bool is_whole) {
  float scores[QUERIES];
  score(start, scores);
  load_values(start, 0);
  soften(scores, lag, is_whole);
  mix_values(start, lag, is_whole);
}

void finish(uint split) {
  [[unroll]] for (uint i = 0; i < QUERY_QUADS; ++i) {
#ifdef SUBGROUP
    totals[i] = subgroupAdd(totals[i]);
    if (!subgroupElect()) continue;
#endif
    shares[i * SHARE_STRIDE + thread_index() / SUBGROUP_SIZE] = totals[i];
  }
  barrier();
  [[unroll]] for (uint i = 0; i < OWN_QUERIES / 4; ++i) {
    const uint first = own_first_query() + 4 * i;
    vec4 sums = vec4(0);
    [[dont_unroll]] for (uint part = 0; part < THREADS / SUBGROUP_SIZE; ++part) {
      sums += shares[first / 4 * SHARE_STRIDE + part];
    }
    [[unroll]] for (uint j = 0; j < 4; ++j) {
      [[unroll]] for (uint w = 0; w < THREAD_QUADS; ++w) {
        const uint q = first + j;
        if (exists(q)) store_quad(row_of(q), head_of(q), split, own_quad(w), mixed[4 * i + j][w], tops[q], sums[j]);
      }
    }
  }
}
