#version 450
// The gated delta rule along one run, for COLUMNS of one head's state, [key width][value width]. The state stays in
// registers: a thread has one band of a column. As the new S^T q is decay * S^T q + (k . q) * correction, a token takes
// one exchange among the bands. What does not depend on the state is prepared for CHUNK tokens at once.
// The decays come in the residual's binding. Vectors: the decays' biases, their rates, the strengths.
// Grid: (value width / COLUMNS, runs * heads).
#include "prelude.glsl"
#include "activation.glsl"
#include "step.glsl"

layout(constant_id = 1) const uint KEY_WIDTH = 16;
layout(constant_id = 2) const uint COLUMNS = 64;
layout(local_size_x = 256) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint BANDS = THREADS / COLUMNS;
const uint BAND_QUADS = (KEY_WIDTH + 4 * BANDS - 1) / (4 * BANDS);
const uint QUADS = BANDS * BAND_QUADS;
const uint CHUNK = 8;
const uint TOKEN_THREADS = THREADS / CHUNK;

layout(binding = CACHE_BINDING) buffer State { float state[]; };

layout(push_constant) uniform Arguments {
  uint key_heads;
  uint value_width;
  Columns decay_columns;
  Columns strength_columns;
  float epsilon;
};

// Keys and queries stay as they came, and their lengths are folded into these.
struct Factors {
  float decay;
  float strength;
  float key;
  float query;
  float key_by_query;
};

shared vec4 keys[CHUNK * QUADS], queries[CHUNK * QUADS];
shared float values[CHUNK * COLUMNS];
shared vec3 partial_products[THREADS];
shared Factors factors[CHUNK];
shared vec2 partial_reads[2 * THREADS];  // Tokens alternate, so that one barrier each is enough.

uint heads, head, first_column;

// Vulkan's logarithm has only an absolute bound near 1, and a slow decay lives on the digits below that.
float softplus(float x) {
  const float e = exp(-abs(x));
  return max(x, 0) + (e < 0.05 ? e * (1 - e * (1.0 / 2 - e * (1.0 / 3 - e * (1.0 / 4 - e / 5)))) : log(1 + e));
}

// Tokens past `last_row` repeat it.
void prepare(uint first_row, uint last_row) {
  const uint thread = thread_index(), token = thread / TOKEN_THREADS, lane = thread % TOKEN_THREADS;
  const uint row = min(first_row + token, last_row);
  const uint start = row * (2 * key_heads * KEY_WIDTH + heads * value_width);
  const uint query_start = start + head % key_heads * KEY_WIDTH, key_start = query_start + key_heads * KEY_WIDTH;
  const uint value_start = start + 2 * key_heads * KEY_WIDTH + head * value_width;

  vec3 products = vec3(0);
  for (uint quad = lane; quad < QUADS; quad += TOKEN_THREADS) {
    const vec4 query = four_inputs_from(query_start, quad, KEY_WIDTH), key = four_inputs_from(key_start, quad, KEY_WIDTH);
    queries[token * QUADS + quad] = query;
    keys[token * QUADS + quad] = key;
    products += vec3(dot(key, key), dot(query, query), dot(key, query));
  }
  partial_products[thread] = products;
  [[unroll]] for (uint i = 0; i < COLUMNS; i += TOKEN_THREADS) {
    values[token * COLUMNS + i + lane] = inputs[value_start + min(first_column + i + lane, value_width - 1)];
  }
  const float step_size = softplus(residuals[index_in(decay_columns, row, head)] + vector_at(0, head));
  const float strength = sigmoid(vector_at(2, index_in(strength_columns, row, head)));
  barrier();
  if (lane == 0) {
    [[dont_unroll]] for (uint other = 1; other < TOKEN_THREADS; ++other) products += partial_products[thread + other];
    factors[token] = Factors(exp(vector_at(1, head) * step_size), strength, inversesqrt(products.x + epsilon),
                             inversesqrt((products.y + epsilon) * float(KEY_WIDTH)), products.z);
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
  heads = decay_columns.count;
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

  [[dont_unroll]] for (uint row = first_row; row < end_row; row += CHUNK) {
    prepare(row, end_row - 1);
    [[dont_unroll]] for (uint token = 0; token < min(end_row - row, CHUNK); ++token) {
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
