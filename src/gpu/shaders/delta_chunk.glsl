// The chunkwise form of the gated delta rule (Yang et al., arXiv:2412.06464). With S the state before a chunk, a[t] the
// decays, b[t] the strengths, and D(t, s) the product of a[s + 1] to a[t]:
//
//   e[t]   = v[t] - D(t, -1) S^T k[t]
//   out[t] = D(t, -1) S^T q[t] + the sum over s of D(t, s) (M T)[t][s] e[s]
//   S'     = D(last, -1) S     + the sum over t and s of k[t] D(last, s) T[t][s] e[s]
//
// where T = (I + diag(b) L)^-1 diag(b), L[t][s] = k[t] . k[s] below the diagonal, and M[t][s] = q[t] . k[s] on and below
// it. The decays have been taken out of T and M, and D is only ever a running product. Nothing is divided by a decay,
// so a strong one underflows to the right answer.
#include "delta.glsl"

layout(constant_id = 2) const bool WHOLE_QUADS = false;  // Keys and values are whole multiples of four wide.

const uint CHUNK = 16;
const uint KEY_QUADS = 32;  // Narrower keys are padded.
const uint LINES = 2 * CHUNK;  // A chunk's keys, then its queries.

// What delta_solve leaves for each chunk and head, in floats: each line's weights for e[], each line's factor for its
// product with S, and D(last, -1).
const uint RECORD_FACTORS = LINES * CHUNK;
const uint RECORD_DECAY = RECORD_FACTORS + LINES;
const uint RECORD = RECORD_DECAY + 4;

// Chunks start with their run. This numbering leaves gaps, and needs no sum over the runs before.
uint first_chunk_of_run(uint run) { return first_row_of_run(run) / CHUNK + run; }

// Quad `quad` of the `width` inputs from `start`, or zeros.
vec4 quad_from(uint start, uint quad, uint width) {
  if (!WHOLE_QUADS) return four_inputs_from(start, quad, width);
  const vec4 four = input_quads[start / 4 + min(quad, width / 4 - 1)];
  return width == 4 * KEY_QUADS || quad < width / 4 ? four : vec4(0);
}

// Tokens past `last_row` repeat it.
vec4 line_quad(uint first_row, uint last_row, uint head, uint line, uint quad) {
  const uint row = min(first_row + line % CHUNK, last_row);
  return quad_from(line < CHUNK ? key_start(row, head) : query_start(row, head), quad, KEY_WIDTH);
}
