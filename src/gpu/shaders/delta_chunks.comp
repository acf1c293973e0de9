#version 450
// Carries 32 columns of one head's state along a run, a chunk at a time: see delta_chunk.glsl. A chunk is two matrix
// products in tiles of 4 by 4, and takes six barriers where its tokens one by one would take twenty. The state stays in
// registers, and is copied to shared memory for the first product.
// The fourth vector is what delta_solve wrote. Grid: (value width / 32, runs * heads).
#include "prelude.glsl"
#include "delta_chunk.glsl"

layout(local_size_x = 256) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint COLUMN_QUADS = THREADS / KEY_QUADS;
const uint BANDS = 4;  // Of the keys' dimensions, in the first product.
const uint BAND_QUADS = KEY_QUADS / BANDS;
const uint RECORDS = 3;

layout(binding = CACHE_BINDING) buffer State { float state[]; };
layout(binding = VECTORS_BINDING) readonly buffer VectorQuads { vec4 at[]; } vector_quads[MAX_VECTORS];

// These fill the 32 KiB that every GPU has, so each is used twice. Once the state has been multiplied, the bands' sums
// take its place, and e[] and the corrections take that of the queries.
shared vec4 lines[LINES * KEY_QUADS];
shared vec4 matrix[4 * KEY_QUADS * COLUMN_QUADS];
const uint ERRORS = CHUNK * KEY_QUADS;
const uint CORRECTIONS = ERRORS + CHUNK * COLUMN_QUADS;

// A thread keeps four columns throughout. Its other coordinate is a quad of the state's rows, or a line.
uint own_quad() { return thread_index() % COLUMN_QUADS; }
uint own_line() { return thread_index() / COLUMN_QUADS; }

uint head, last_row;
vec4 memory[4];
vec4 next_lines[4];

void load_lines(uint first_row) {
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    const uint line = i * COLUMN_QUADS + thread_index() / KEY_QUADS;
    next_lines[i] = line_quad(first_row, last_row, head, line, thread_index() % KEY_QUADS);
  }
}

// This thread's line times the state.
vec4 recall() {
  const uint band = own_line() / (LINES / 4), tile = own_line() % (LINES / 4);
  vec4 sums[4] = {vec4(0), vec4(0), vec4(0), vec4(0)};
  [[dont_unroll]] for (uint step = 0; step < BAND_QUADS; ++step) {
    const uint quad = band * BAND_QUADS + (step ^ tile);  // Each tile in its own order, and so in its own banks.
    mat4 rows;
    [[unroll]] for (uint j = 0; j < 4; ++j) rows[j] = matrix[(4 * quad + j) * COLUMN_QUADS + own_quad()];
    [[unroll]] for (uint i = 0; i < 4; ++i) {
      const vec4 line = lines[(4 * tile + i) * KEY_QUADS + quad];
      [[unroll]] for (uint j = 0; j < 4; ++j) sums[i] = fma(vec4(line[j]), rows[j], sums[i]);
    }
  }
  barrier();
  [[unroll]] for (uint i = 0; i < 4; ++i) matrix[(4 * own_line() + i) * COLUMN_QUADS + own_quad()] = sums[i];
  barrier();
  vec4 sum = vec4(0);
  [[unroll]] for (uint other = 0; other < BANDS; ++other) sum += matrix[other * THREADS + thread_index()];
  return sum;
}

void learn(float decay) {
  [[unroll]] for (uint i = 0; i < 4; ++i) memory[i] *= decay;
  [[dont_unroll]] for (uint first = 0; first < CHUNK; first += 4) {
    [[unroll]] for (uint t = 0; t < 4; ++t) {
      const vec4 key = lines[(first + t) * KEY_QUADS + own_line()];
      const vec4 correction = lines[CORRECTIONS + (first + t) * COLUMN_QUADS + own_quad()];
      [[unroll]] for (uint i = 0; i < 4; ++i) memory[i] = fma(vec4(key[i]), correction, memory[i]);
    }
  }
}

void advance(uint first_row, uint record) {
  const uint thread = thread_index(), line = own_line(), row = first_row + line % CHUNK;
  const uint quad = gl_WorkGroupID.x * COLUMN_QUADS + own_quad();
  [[unroll]] for (uint i = 0; i < 4; ++i) {
    lines[i * THREADS + thread] = next_lines[i];
    matrix[(4 * line + i) * COLUMN_QUADS + own_quad()] = memory[i];
  }
  const vec4 value = quad_from(value_start(min(row, last_row), head), quad, value_width);
  const float factor = vector_at(RECORDS, record + RECORD_FACTORS + line), decay = vector_at(RECORDS, record + RECORD_DECAY);
  vec4 weights[CHUNK / 4];
  [[unroll]] for (uint i = 0; i < CHUNK / 4; ++i) weights[i] = vector_quads[RECORDS].at[(record + line * CHUNK) / 4 + i];
  load_lines(first_row + CHUNK);
  barrier();

  const vec4 recalled = factor * recall();
  if (line < CHUNK) lines[ERRORS + thread] = value - recalled;
  barrier();
  vec4 sum = line < CHUNK ? vec4(0) : recalled;
  [[unroll]] for (uint s = 0; s < CHUNK; ++s) {
    sum = fma(vec4(weights[s / 4][s % 4]), lines[ERRORS + s * COLUMN_QUADS + own_quad()], sum);
  }
  if (line < CHUNK) {
    lines[CORRECTIONS + thread] = sum;
  } else if (row <= last_row) {
    [[unroll]] for (uint j = 0; j < 4; ++j) {
      if (4 * quad + (WHOLE_QUADS ? 0 : j) < value_width) outputs[(row * head_count() + head) * value_width + 4 * quad + j] = sum[j];
    }
  }
  barrier();
  learn(decay);
  barrier();
}

void main() {
  const uint run = gl_WorkGroupID.y / head_count(), first_row = first_row_of_run(run);
  head = gl_WorkGroupID.y % head_count();
  last_row = run_end(first_row) - 1;
  load_lines(first_row);

  const uint first_key = 4 * own_line(), first_column = 4 * (gl_WorkGroupID.x * COLUMN_QUADS + own_quad());
  const uint from = (state_from(first_row) * head_count() + head) * KEY_WIDTH * value_width;
  const bool resumes = position_of(first_row) != 0;
  [[unroll]] for (uint i = 0; i < 16; ++i) {
    const uint key = first_key + i / 4, column = first_column + i % 4;
    const float stored = state[from + min(key, KEY_WIDTH - 1) * value_width + min(column, value_width - 1)];
    memory[i / 4][i % 4] = resumes && key < KEY_WIDTH ? stored : 0;
  }

  uint chunk = first_chunk_of_run(run);
  [[dont_unroll]] for (uint row = first_row; row <= last_row; row += CHUNK, ++chunk) {
    advance(row, (chunk * head_count() + head) * RECORD);
  }

  const uint to = (state_to(first_row) * head_count() + head) * KEY_WIDTH * value_width;
  [[unroll]] for (uint i = 0; i < 16; ++i) {
    const uint key = first_key + i / 4, column = first_column + i % 4;
    if (key < KEY_WIDTH && column < value_width) state[to + key * value_width + column] = memory[i / 4][i % 4];
  }
}
