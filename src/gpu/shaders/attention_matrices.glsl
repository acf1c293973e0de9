// A tile of attention on cooperative matrices: queries, keys, shares and values in fp16, and sums in fp32. A page passes
// through shared memory in slabs of 64 slots by 64 dimensions, the next on its way while one is multiplied. A subgroup
// has N columns of a slab's product: slots for the keys, dimensions for the values.
//
// Which lane holds which number of a matrix is the driver's secret, so scores go through shared memory to their softmax,
// and the fades come back as a matrix whose columns are all the same.
layout(local_size_x_id = 7) in;  // A subgroup for every N of 64.
layout(constant_id = 8) const uint M = 16;
layout(constant_id = 9) const uint N = 16;
layout(constant_id = 10) const uint K = 16;

#define Left coopmat<float16_t, gl_ScopeSubgroup, M, K, gl_MatrixUseA>
#define Right coopmat<float16_t, gl_ScopeSubgroup, K, N, gl_MatrixUseB>
#define Sums coopmat<float, gl_ScopeSubgroup, M, N, gl_MatrixUseAccumulator>

// Shares are scaled up by this power of two, because a long context's small ones would lie below what fp16 holds.
const float HEADROOM = 12;

const uint THREADS = gl_WorkGroupSize.x;
const uint SLAB_OCTETS = PAGE_TOKENS / 8;
const uint SLABS = (OCTETS + SLAB_OCTETS - 1) / SLAB_OCTETS;
const uint TILES = QUERIES / M;
// Strides count 16 bytes, and are odd, so that neighbouring rows start in different banks.
const uint QUERY_STRIDE = SLABS * SLAB_OCTETS + 1;
const uint SLAB_STRIDE = SLAB_OCTETS + 1;
const uint SUM_STRIDE = PAGE_TOKENS / 4 + 1;
const uint KEY_ROUNDS = PAGE_TOKENS * SLAB_OCTETS / THREADS;
const uint VALUE_BLOCKS = 2 * SLAB_OCTETS * SLAB_OCTETS;  // Of 8 slots by 4 dimensions.
const uint VALUE_ROUNDS = (VALUE_BLOCKS + THREADS - 1) / THREADS;
// In the softmax, a thread has one query and every BANDS-th octet of its slots.
const uint BANDS = THREADS / QUERIES < SLAB_OCTETS ? THREADS / QUERIES : SLAB_OCTETS;
const uint BAND_OCTETS = SLAB_OCTETS / BANDS;

shared uvec4 queries[QUERIES * QUERY_STRIDE];
// Keys as [slot][dimension], values as [dimension][slot], or up to 32 queries' sums as [query][column].
shared uvec4 slab[PAGE_TOKENS * SLAB_STRIDE];
shared uvec4 shares[QUERIES * SLAB_STRIDE];
shared float fades[QUERIES];
shared float band_totals[THREADS];

uint own_query() { return thread_index() % QUERIES; }
uint own_band() { return thread_index() / QUERIES; }

float top, total;  // The total is of this thread's slots only.
Sums mixed[SLABS][TILES];

uint to_halves(vec2 pair) { return packFloat2x16(f16vec2(pair)); }
uvec4 pack_octet(vec4 low, vec4 high) { return uvec4(to_halves(low.xy), to_halves(low.zw), to_halves(high.xy), to_halves(high.zw)); }

// The low halves of two words, or their high ones.
uint join_halves(uint first, uint second, uint side) {
  return side == 0 ? first & 0xFFFF | second << 16 : first >> 16 | second & 0xFFFF0000u;
}

// Level `i` of each half of a word, times that half of `steps`. From 1024 on, fp16 counts in ones, so two levels become
// numbers at once, without a conversion.
uint two_scaled_levels(uint type, uint word, uint i, uint steps) {
  const uint bits = type == Q8_CACHE ? 8 : 4, signs = type == Q8_CACHE ? 0x80808080u : 0x88888888u;
  const uint mask = 0x10001u * ((1 << bits) - 1), origin = 0x64006400u;
  precise const f16vec2 levels =
      unpackFloat2x16((word ^ signs) >> bits * i & mask | origin) - unpackFloat2x16(signs & mask | origin);
  return packFloat2x16(levels * unpackFloat2x16(steps));
}

// Quantized keys come out of that in another order, which a score ignores if the query has it too.
uvec4 pack_query(vec4 low, vec4 high) {
  if (KEY_TYPE == F16_CACHE) return pack_octet(low, high);
  if (KEY_TYPE == Q8_CACHE) return pack_octet(low.xzyw, high.xzyw);
  return pack_octet(vec4(low.xy, high.xy).xzyw, vec4(low.zw, high.zw).xzyw);
}

void begin(uint split) {
  for (uint index = thread_index(); index < QUERIES * SLABS * SLAB_OCTETS; index += THREADS) {
    const uint q = index / (SLABS * SLAB_OCTETS), octet = index % (SLABS * SLAB_OCTETS);
    queries[q * QUERY_STRIDE + octet] = pack_query(four_inputs(index_of(q), 2 * octet, HEAD_WIDTH, HEAD_WIDTH % 64 == 0),
                                                   four_inputs(index_of(q), 2 * octet + 1, HEAD_WIDTH, HEAD_WIDTH % 64 == 0));
  }
  top = first_top(head_of(own_query()), split);
  total = own_band() == 0 ? first_total(split) : 0;
  if (own_band() == 0) set_top(own_query(), top);
  [[unroll]] for (uint i = 0; i < SLABS * TILES; ++i) mixed[i / TILES][i % TILES] = Sums(0);
}

// A thread's rounds come back to the same few slots, and a slot's steps for a whole slab are one word.
const uint KEY_SLOTS = (PAGE_TOKENS + THREADS - 1) / THREADS;
uvec4 keys[KEY_ROUNDS];
uint slot_steps[KEY_SLOTS];

// THREADS is a power of two, so rounds differ by constants, and their addresses cost an addition each.
uint key_slot(uint round) { return thread_index() % PAGE_TOKENS + round * THREADS % PAGE_TOKENS; }
uint key_column(uint round) { return thread_index() / PAGE_TOKENS + round * THREADS / PAGE_TOKENS; }
// One beyond the head's edge repeats the last, and meets a query's zeros.
uint within_head(uint part, uint parts) { return OCTETS % SLAB_OCTETS == 0 ? part : min(part, parts - 1); }
uint stored_octet(uint index, uint round) { return within_head(index * SLAB_OCTETS + key_column(round), OCTETS); }

void load_keys(uint start, uint index) {
  [[unroll]] for (uint i = 0; i < KEY_ROUNDS; ++i) keys[i] = load_key_levels(start, key_slot(i), stored_octet(index, i));
  [[unroll]] for (uint i = 0; i < KEY_SLOTS; ++i) {
    slot_steps[i] = KEY_TYPE == F16_CACHE ? 0 : cache_words[key_steps(start, key_slot(i), index)];
  }
}

void lay_keys(uint index) {
  [[unroll]] for (uint i = 0; i < KEY_ROUNDS; ++i) {
    uvec4 halves = keys[i];
    const uint step = slot_steps[i % KEY_SLOTS] >> stored_octet(index, i) / 4 % 2 * 16;
    [[unroll]] for (uint j = 0; j < 4 && KEY_TYPE != F16_CACHE; ++j) {
      const uint word = KEY_TYPE == Q8_CACHE ? j / 2 : 0;
      halves[j] = two_scaled_levels(KEY_TYPE, keys[i][word], j - 2 * word, join_halves(step, step, 0));
    }
    slab[key_slot(i) * SLAB_STRIDE + key_column(i)] = halves;
  }
}

uvec2 values[VALUE_ROUNDS][8];

// Eight neighbouring threads have four octets of slots and two quads of dimensions, which lie in eight different banks.
uint value_block(uint round) { return (round * THREADS + thread_index()) % VALUE_BLOCKS; }
uint value_octet(uint round) { return value_block(round) % 4 + value_block(round) / (VALUE_BLOCKS / 2) * 4; }
uint value_quad(uint round) { return value_block(round) / 4 % (2 * SLAB_OCTETS); }
uint stored_quad(uint index, uint round) { return within_head(index * 2 * SLAB_OCTETS + value_quad(round), 2 * OCTETS); }

void load_values(uint start, uint index) {
  [[unroll]] for (uint i = 0; i < VALUE_ROUNDS; ++i) {
    [[unroll]] for (uint j = 0; j < 8; ++j) values[i][j] = load_value_quad(start, 8 * value_octet(i) + j, stored_quad(index, i));
  }
}

// Dimension `d` of a quad, for two slots.
uint across_slots(uvec2 even, uvec2 odd, uint quad, uint d) {
  if (VALUE_TYPE == F16_CACHE) return join_halves(even[d / 2], odd[d / 2], d % 2);
  const uint step_shift = 4 * quad / CACHE_GROUP % 2 * 16, level_shift = quad % 2 * 16;
  const uint steps = join_halves(even.y >> step_shift, odd.y >> step_shift, 0);
  if (VALUE_TYPE == Q8_CACHE) return two_scaled_levels(Q8_CACHE, join_halves(even.x, odd.x, d / 2), d % 2, steps);
  return two_scaled_levels(Q4_CACHE, join_halves(even.x >> level_shift, odd.x >> level_shift, 0), d, steps);
}

void lay_values(uint index, uint lag, bool is_whole) {
  if (THREADS > VALUE_BLOCKS && thread_index() >= VALUE_BLOCKS) return;
  [[unroll]] for (uint i = 0; i < VALUE_ROUNDS; ++i) {
    uvec2 seen[8] = values[i];
    if (!is_whole) {
      // Any level is finite, so a step of zero is enough.
      [[unroll]] for (uint j = 0; j < 8; ++j) {
        seen[j] = is_ever_seen(lag - 8 * value_octet(i) - j) ? seen[j] : uvec2(VALUE_TYPE == F16_CACHE ? 0 : seen[j].x, 0);
      }
    }
    [[unroll]] for (uint d = 0; d < 4; ++d) {
      uvec4 across;
      [[unroll]] for (uint j = 0; j < 4; ++j) {
        across[j] = across_slots(seen[2 * j], seen[2 * j + 1], stored_quad(index, i), d);
      }
      slab[(4 * value_quad(i) + d) * SLAB_STRIDE + value_octet(i)] = across;
    }
  }
}

Right slab_columns(uint first) {
  Right right;
  coopMatLoad(right, slab, gl_SubgroupID * N * SLAB_STRIDE + first / 8, SLAB_STRIDE, gl_CooperativeMatrixLayoutColumnMajor);
  return right;
}

void lay_sums(Sums sums, uint tile) {
  coopMatStore(sums, slab, tile * M * SUM_STRIDE + gl_SubgroupID * N / 4, SUM_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
}

// Leaves the scores in the slab, and the first values on their way.
void score(uint start) {
  Sums scores[TILES];
  [[unroll]] for (uint tile = 0; tile < TILES; ++tile) scores[tile] = Sums(0);
  load_keys(start, 0);
  [[dont_unroll]] for (uint index = 0; index < SLABS; ++index) {
    lay_keys(index);
    if (index + 1 < SLABS) load_keys(start, index + 1);
    barrier();
    [[unroll]] for (uint first = 0; first < PAGE_TOKENS; first += K) {
      const Right right = slab_columns(first);
      [[unroll]] for (uint tile = 0; tile < TILES; ++tile) {
        Left left;
        coopMatLoad(left, queries, tile * M * QUERY_STRIDE + index * SLAB_OCTETS + first / 8, QUERY_STRIDE,
                    gl_CooperativeMatrixLayoutRowMajor);
        scores[tile] = coopMatMulAdd(left, right, scores[tile]);
      }
    }
    barrier();
  }
  load_values(start, 0);
  [[unroll]] for (uint tile = 0; tile < TILES; ++tile) lay_sums(scores[tile], tile);
  barrier();
}

// The total adds up the shares as they were rounded, so that their rounding cannot change the size of the result.
void soften(uint lag, bool is_whole) {
  const uint q = own_query();
  const bool takes_part = THREADS == BANDS * QUERIES || own_band() < BANDS;
  vec4 scores[2 * BAND_OCTETS];
  vec4 highest = vec4(MASKED);
  [[unroll]] for (uint i = 0; i < 2 * BAND_OCTETS; ++i) {
    const uint quad = 2 * (i / 2 * BANDS + own_band() % BANDS) + i % 2;
    scores[i] = scale * uintBitsToFloat(slab[q * SUM_STRIDE + quad]);
    [[unroll]] for (uint j = 0; j < 4; ++j) {
      if (!is_whole && !is_in_sight(lag + lead_of(q) - 4 * quad - j)) scores[i][j] = HIDDEN;
    }
    highest = max(highest, scores[i]);
  }
  raise_top(q, max(max(highest.x, highest.y), max(highest.z, highest.w)));
  barrier();
  if (!takes_part) return;
  const float fade = exp2(top - top_of(q));
  top = top_of(q);
  total *= fade;
  if (own_band() == 0) fades[q] = fade;
  [[unroll]] for (uint i = 0; i < BAND_OCTETS; ++i) {
    uvec4 halves;
    [[unroll]] for (uint j = 0; j < 4; ++j) {
      const vec4 four = scores[2 * i + j / 2];
      halves[j] = packHalf2x16(exp2((j % 2 == 0 ? four.xy : four.zw) - top + HEADROOM));
      total += dot(unpackHalf2x16(halves[j]), vec2(exp2(-HEADROOM)));
    }
    shares[q * SLAB_STRIDE + i * BANDS + own_band()] = halves;
  }
}

void mix_values(uint start, uint lag, bool is_whole) {
  [[unroll]] for (uint index = 0; index < SLABS; ++index) {
    lay_values(index, lag, is_whole);
    if (index + 1 < SLABS) load_values(start, index + 1);
    barrier();
    [[unroll]] for (uint tile = 0; tile < TILES; ++tile) {
      Sums fade;
      coopMatLoad(fade, fades, tile * M, 0, gl_CooperativeMatrixLayoutColumnMajor);
      mixed[index][tile] = mixed[index][tile] * fade;
    }
    [[unroll]] for (uint first = 0; first < PAGE_TOKENS; first += K) {
      const Right right = slab_columns(first);
      [[unroll]] for (uint tile = 0; tile < TILES; ++tile) {
        Left left;
        coopMatLoad(left, shares, tile * M * SLAB_STRIDE + first / 8, SLAB_STRIDE, gl_CooperativeMatrixLayoutRowMajor);
        mixed[index][tile] = coopMatMulAdd(left, right, mixed[index][tile]);
      }
    }
    barrier();
  }
}

// `lag` is how far the page's first slot is behind the last that the first query sees.
void take_page(uint start, uint lag, bool is_whole) {
  score(start);
  soften(lag, is_whole);
  mix_values(start, lag, is_whole);
}

void finish(uint split) {
  band_totals[thread_index()] = total;
  [[unroll]] for (uint index = 0; index < SLABS; ++index) {
    if (index > 0) barrier();
    [[unroll]] for (uint tile = 0; tile < TILES; ++tile) lay_sums(mixed[index][tile], tile);
    barrier();
    [[dont_unroll]] for (uint place = thread_index(); place < QUERIES * PAGE_TOKENS / 4; place += THREADS) {
      const uint q = place / (PAGE_TOKENS / 4), quad = place % (PAGE_TOKENS / 4);
      float sum = 0;
      [[unroll]] for (uint band = 0; band < BANDS; ++band) sum += band_totals[band * QUERIES + q];
      const vec4 four = exp2(-HEADROOM) * uintBitsToFloat(slab[q * SUM_STRIDE + quad]);
      if (exists(q)) store_quad(row_of(q), head_of(q), split, index * PAGE_TOKENS / 4 + quad, four, top_of(q), sum);
    }
  }
}
