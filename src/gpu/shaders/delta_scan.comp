#version 450
// The gated delta rule along one run, for COLUMNS of one head's state, [key width][value width]. The state stays in
// registers: a thread has one band of a column. As the new S^T q is decay * S^T q + (k . q) * correction, a token takes
// one exchange among the bands. What does not depend on the state is prepared for BATCH tokens at once.
// Grid: (value width / COLUMNS, runs * heads).
#include "prelude.glsl"
#include "delta.glsl"

layout(local_size_x = 256) in;

const uint THREADS = gl_WorkGroupSize.x;
// With keys of 128, these leave a Polaris the registers and shared memory for four workgroups at once.
const uint COLUMNS = 32;
const uint BATCH = 4;
const uint BANDS = THREADS / COLUMNS;
const uint BAND_QUADS = (KEY_WIDTH + 4 * BANDS - 1) / (4 * BANDS);
const uint QUADS = BANDS * BAND_QUADS;
const uint TOKEN_THREADS = THREADS / BATCH;

layout(binding = CACHE_BINDING) buffer State { float state[]; };

struct Factors {
  float decay;
  float strength;
  float key;
  float query;
  float key_by_query;
};

shared vec4 keys[BATCH * QUADS], queries[BATCH * QUADS];
shared float values[BATCH * COLUMNS];
shared vec3 partial_products[THREADS];
shared Factors factors[BATCH];
shared vec2 partial_reads[2 * THREADS];  // Tokens alternate, so that one barrier each is enough.

uint heads, head, first_column;

// Tokens past `last_row` repeat it.
void prepare(uint first_row, uint last_row) {
  const uint thread = thread_index(), token = thread / TOKEN_THREADS, lane = thread % TOKEN_THREADS;
  const uint row = min(first_row + token, last_row);

  vec3 products = vec3(0);
  for (uint quad = lane; quad < QUADS; quad += TOKEN_THREADS) {
    const vec4 query = four_inputs_from(query_start(row, head), quad, KEY_WIDTH);
    const vec4 key = four_inputs_from(key_start(row, head), quad, KEY_WIDTH);
    queries[token * QUADS + quad] = query;
    keys[token * QUADS + quad] = key;
    products += vec3(dot(key, key), dot(query, query), dot(key, query));
  }
  partial_products[thread] = products;
  if (lane < COLUMNS) values[token * COLUMNS + lane] = inputs[value_start(row, head) + min(first_column + lane, value_width - 1)];
  const float decay = decay_of(row, head), strength = strength_of(row, head);
  barrier();
  if (lane == 0) {
    products = vec3(0);
    [[dont_unroll]] for (uint first = 0; first < TOKEN_THREADS; first += 4) {
      [[unroll]] for (uint i = 0; i < 4; ++i) products += partial_products[thread + first + i];
    }
    factors[token] = Factors(decay, strength, key_factor(products.x), query_factor(products.y), products.z);
  }
  barrier();
}

vec4 memory[BAND_QUADS];

bool has_key(uint index) { return KEY_WIDTH == 4 * QUADS || index < KEY_WIDTH; }

// Gives the token's output for this thread's column.
float advance(uint token) {
  const uint thread = thread_index(), column = thread % COLUMNS;
  const uint first_quad = token * QUADS + thread / COLUMNS * BAND_QUADS, side = token % 2 * THREADS;
  vec4 key[BAND_QUADS];
  vec2 reads = vec2(0);
  [[unroll]] for (uint i = 0; i < BAND_QUADS; ++i) {
    key[i] = keys[first_quad + i];
    reads = vec2(add_dot(reads.x, memory[i], key[i]), add_dot(reads.y, memory[i], queries[first_quad + i]));
  }
  partial_reads[side + thread] = reads;
  const Factors f = factors[token];
  const float value = values[token * COLUMNS + column];
  barrier();
  reads = vec2(0);
  [[unroll]] for (uint band = 0; band < BANDS; ++band) reads += partial_reads[side + band * COLUMNS + column];
  reads *= f.decay;
  const float correction = (value - reads.x * f.key) * f.strength * f.key;
  [[unroll]] for (uint i = 0; i < BAND_QUADS; ++i) memory[i] = fma(key[i], vec4(correction), memory[i] * f.decay);
  return fma(f.key_by_query, correction, reads.y) * f.query;
}

void main() {
  heads = head_count();
  head = gl_WorkGroupID.y % heads;
  first_column = gl_WorkGroupID.x * COLUMNS;
  const uint first_row = first_row_of_run(gl_WorkGroupID.y / heads), end_row = run_end(first_row);
  const uint column = first_column + thread_index() % COLUMNS, first_key = thread_index() / COLUMNS * 4 * BAND_QUADS;

  const uint from = (state_from(first_row) * heads + head) * KEY_WIDTH * value_width + min(column, value_width - 1);
  const bool resumes = position_of(first_row) != 0;
  [[unroll]] for (uint k = 0; k < 4 * BAND_QUADS; ++k) {
    const float stored = state[from + min(first_key + k, KEY_WIDTH - 1) * value_width];
    memory[k / 4][k % 4] = resumes && has_key(first_key + k) ? stored : 0;
  }

  [[dont_unroll]] for (uint row = first_row; row < end_row; row += BATCH) {
    prepare(row, end_row - 1);
    [[dont_unroll]] for (uint token = 0; token < min(end_row - row, BATCH); ++token) {
      const float result = advance(token);
      if (first_key == 0 && column < value_width) outputs[((row + token) * heads + head) * value_width + column] = result;
    }
  }

  if (column >= value_width) return;
  const uint to = (state_to(first_row) * heads + head) * KEY_WIDTH * value_width + column;
  [[unroll]] for (uint k = 0; k < 4 * BAND_QUADS; ++k) {
    if (has_key(first_key + k)) state[to + (first_key + k) * value_width] = memory[k / 4][k % 4];
  }
}
