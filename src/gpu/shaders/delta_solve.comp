#version 450
// Works out all of a chunk that does not depend on the state, for every chunk at once: see delta_chunk.glsl. The heads
// of one key head share its products. Grid: (key heads * their heads / 16, chunks).
#include "prelude.glsl"
#include "delta_chunk.glsl"

layout(local_size_x = 256) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint LINE_STRIDE = KEY_QUADS + 1;  // Odd, so that neighbouring lines start in different banks.

shared vec4 lines[LINES * LINE_STRIDE];
shared float products[LINES * CHUNK];  // Of each line with each key.
shared float factors[LINES];
shared vec2 decays_and_strengths[THREADS];

// Column `s` of T by forward substitution, and of M T with it. The lengths of keys are folded into T's rows.
void solve(uint record, uint first_token, uint s) {
  float solved[CHUNK];
  float since_s = 1, since_start = 1;
  [[unroll]] for (uint t = 0; t < CHUNK; ++t) {
    const vec2 gates = decays_and_strengths[first_token + t];
    float recalled = 0, seen = 0;
    [[unroll]] for (uint r = 0; r < t; ++r) recalled = fma(products[t * CHUNK + r], solved[r], recalled);
    solved[t] = (float(t == s) - factors[t] * recalled) * gates.y * factors[t];
    [[unroll]] for (uint r = 0; r <= t; ++r) seen = fma(products[(CHUNK + t) * CHUNK + r], solved[r], seen);
    since_s *= t > s ? gates.x : 1;
    since_start *= t <= s ? gates.x : 1;
    outputs[record + (CHUNK + t) * CHUNK + s] = since_s * factors[CHUNK + t] * seen;
  }
  [[unroll]] for (uint t = 0; t < CHUNK; ++t) outputs[record + t * CHUNK + s] = since_s * solved[t];
  outputs[record + RECORD_FACTORS + s] = since_start * factors[s];
  outputs[record + RECORD_FACTORS + CHUNK + s] = since_start * factors[CHUNK + s];
  if (s == CHUNK - 1) outputs[record + RECORD_DECAY] = since_start;
}

void main() {
  const uint chunk = gl_WorkGroupID.y;
  uint run = 0;
  while (run + 1 < runs && first_chunk_of_run(run + 1) <= chunk) ++run;
  const uint first_row = first_row_of_run(run) + (chunk - first_chunk_of_run(run)) * CHUNK;
  const uint last_row = run_end(first_row_of_run(run)) - 1;
  if (first_row > last_row) return;

  // A thread has one pair of tokens for the products, and then one column of one head.
  const uint thread = thread_index(), t = thread / CHUNK, s = thread % CHUNK;
  const uint key_head = gl_WorkGroupID.x % key_heads;
  const uint head = key_head + (gl_WorkGroupID.x / key_heads * CHUNK + t) * key_heads;
  [[unroll]] for (uint first = 0; first < LINES; first += THREADS / KEY_QUADS) {
    const uint line = first + thread / KEY_QUADS, quad = thread % KEY_QUADS;
    lines[line * LINE_STRIDE + quad] = line_quad(first_row, last_row, key_head, line, quad);
  }
  // A token that is not there forgets nothing and learns nothing.
  vec2 gates = vec2(1, 0);
  if (head < head_count() && first_row + s <= last_row) {
    gates = vec2(decay_of(first_row + s, head), strength_of(first_row + s, head));
  }
  decays_and_strengths[thread] = gates;
  barrier();

  vec3 sums = vec3(0);
  [[dont_unroll]] for (uint first = 0; first < KEY_WIDTH; first += 16) {
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const uint quad = first / 4 + i;
      const vec4 other = lines[s * LINE_STRIDE + quad];
      const vec4 key = lines[t * LINE_STRIDE + quad], query = lines[(CHUNK + t) * LINE_STRIDE + quad];
      sums = vec3(add_dot(sums.x, key, other), add_dot(sums.y, query, other), add_dot(sums.z, query, query));
    }
  }
  products[thread] = sums.x;
  products[CHUNK * CHUNK + thread] = sums.y;
  if (t == s) {
    factors[t] = key_factor(sums.x);
    factors[CHUNK + t] = query_factor(sums.z);
  }
  barrier();
  if (head < head_count()) solve((chunk * head_count() + head) * RECORD, t * CHUNK, s);
}
