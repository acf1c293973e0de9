#version 450
// All of op::Adapter but its last norm, for a few rows. A workgroup takes one group of the bottleneck's columns through
// both matrices, so none waits for another: it works out the stream for itself, and leaves its own addend to the second
// product for norm.comp to sum. The first of a row also writes the stream, to the cache's binding.
// Matrices: down, up. Vectors: the scale, what is gated, down's bias, up's bias. Grid: (hidden width / 32, rows).
#include "prelude.glsl"
#include "activation.glsl"
#include "matrix.glsl"

layout(constant_id = 1) const uint DOWN_TYPE = 0;
layout(constant_id = 2) const uint UP_TYPE = 0;
layout(constant_id = 3) const uint ACTIVATION = 0;
layout(constant_id = 4) const uint WIDTH = 64;
layout(constant_id = 5) const uint HIDDEN_WIDTH = 32;
layout(local_size_x_id = 6) in;
layout(constant_id = 7) const bool HAS_DOWN_BIAS = false;
layout(constant_id = 8) const bool HAS_UP_BIAS = false;

const uint THREADS = gl_WorkGroupSize.x;
const uint SHARE = (WIDTH + THREADS - 1) / THREADS;
const uint UNITS = (WIDTH + UNIT_COLUMNS - 1) / UNIT_COLUMNS;
const uint PANELS = (WIDTH + PANEL_ROWS - 1) / PANEL_ROWS;
const uint HIDDEN_GROUPS = (HIDDEN_WIDTH + GROUP_COLUMNS - 1) / GROUP_COLUMNS;
const uint BANDS = THREADS / GROUP_COLUMNS;
const uint DOWN = 0, UP = 1;

#include "sum.glsl"

layout(binding = CACHE_BINDING) writeonly buffer StreamOutput { float stream_outputs[]; };

layout(push_constant) uniform Arguments {
  float epsilon;
  float down_factor, up_factor;
  Columns gated;
};

// The stream, padded with zeros to whole units, and later this workgroup's hidden values.
shared float activations[SHARE * THREADS];

vec4 four_activations(uint group, uint i) {
  const uint at = group * GROUP_COLUMNS + 4 * i;
  return vec4(activations[at], activations[at + 1], activations[at + 2], activations[at + 3]);
}

// One thread prepares a group of activations for all the rows that add_group() then multiplies by it.
#ifdef INTEGER_DOT
#include "integers.glsl"
#include "rounding.glsl"

shared uvec4 rounded_quads[3 * 2 * UNITS];

void prepare(uint type, uint group) {
  vec4 fours[8];
  [[unroll]] for (uint i = 0; i < 8; ++i) fours[i] = four_activations(group, i);
  const RoundedGroup rounded = round_to_int8(fours);
  rounded_quads[3 * group] = rounded.quads[0];
  rounded_quads[3 * group + 1] = rounded.quads[1];
  rounded_quads[3 * group + 2] = floatBitsToUint(rounded.factors);
}

float add_group(float sum, uint type, Group weights, uint group) {
  const uint at = 3 * group;
  const Integers rounded = activations_of(rounded_quads[at], rounded_quads[at + 1], rounded_quads[at + 2]);
  return add_product(sum, type, integers_of(type, weights), rounded);
}
#else
shared float half_sums[2 * 2 * UNITS];  // Which the offsets multiply.

void prepare(uint type, uint group) {
  if (!has_offset(type)) return;
  vec2 sums = vec2(0);
  [[unroll]] for (uint i = 0; i < 8; ++i) sums[i / 4] = add_dot(sums[i / 4], four_activations(group, i), vec4(1));
  half_sums[2 * group] = sums.x;
  half_sums[2 * group + 1] = sums.y;
}

float add_group(float sum, uint type, Group weights, uint group) {
  [[unroll]] for (uint h = 0; h < 2; ++h) {
    float product = 0;
    [[unroll]] for (uint i = 4 * h; i < 4 * h + 4; ++i) {
      product = add_dot(product, four_values(type, weights, i), four_activations(group, i));
    }
    sum = fma(product, weights.scales[h], sum);
    if (has_offset(type)) sum = fma(weights.offsets[h], half_sums[2 * group + h], sum);
  }
  return sum;
}
#endif

void add_to_stream() {
  const uint start = gl_WorkGroupID.y * WIDTH;
  float scaled[SHARE], earlier[SHARE];
  float squares = 0;
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    const uint column = i * THREADS + thread_index(), nearest = min(column, WIDTH - 1);
    const float value = inputs[start + nearest];
    squares += column < WIDTH ? value * value : 0;
    scaled[i] = value * vector_at(0, nearest);
    earlier[i] = residuals[start + nearest];
  }
  const float inverse_size = inversesqrt(workgroup_sum(squares) / float(WIDTH) + epsilon);
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    const uint column = i * THREADS + thread_index();
    const float value = scaled[i] * inverse_size + earlier[i];
    activations[column] = column < WIDTH ? value : 0;
    if (gl_WorkGroupID.x == 0 && column < WIDTH) stream_outputs[start + column] = value;
  }
}

// As in matvec.comp, a thread owns a row, and bands of threads share its columns.
void narrow() {
  const uint thread = thread_index(), row = gl_WorkGroupID.x * GROUP_COLUMNS + thread % GROUP_COLUMNS;
  const uint nearest = min(row, HIDDEN_WIDTH - 1);
  const Row own = Row(DOWN, nearest / PANEL_ROWS, nearest % PANEL_ROWS, WIDTH);
  const float gate = vector_at(1, index_in(gated, gl_WorkGroupID.y, nearest));
  float sum = 0;
  // A unit's groups share the work of unpacking their scales. Floats have none, and two groups would take 128 registers.
  const uint together = is_float(DOWN_TYPE) ? 1 : 2;
  [[dont_unroll]] for (uint turn = thread / GROUP_COLUMNS; turn < 2 * UNITS / together; turn += BANDS) {
    [[unroll]] for (uint i = 0; i < together; ++i) {
      const uint unit = together == 2 ? turn : turn / 2, side = together == 2 ? i : turn % 2;
      sum = add_group(sum, DOWN_TYPE, load_group(DOWN_TYPE, own, unit, side), 2 * unit + side);
    }
  }
  partial_sums[thread] = sum;
  barrier();
  if (thread >= GROUP_COLUMNS) return;
  [[unroll]] for (uint band = 1; band < BANDS; ++band) sum += partial_sums[band * GROUP_COLUMNS + thread];
  sum *= down_factor;
  if (HAS_DOWN_BIAS) sum += vector_at(2, nearest);
  activations[thread] = row < HIDDEN_WIDTH ? activate(ACTIVATION, sum, gate) : 0;
}

// `side` is the group's place in its unit. As a constant, it spares choosing between the two groups' scales.
void widen(uint side) {
  const uint group = gl_WorkGroupID.x, start = (gl_WorkGroupID.y * HIDDEN_GROUPS + group) * WIDTH;
  const uint lane = thread_index() % PANEL_ROWS;
#ifdef SUBGROUP
  const uint first_panel = gl_SubgroupID / (PANEL_ROWS / SUBGROUP_SIZE);  // Known to be equal across lanes.
#else
  const uint first_panel = thread_index() / PANEL_ROWS;
#endif
  [[dont_unroll]] for (uint panel = first_panel; panel < PANELS; panel += THREADS / PANEL_ROWS) {
    const uint row = panel * PANEL_ROWS + lane;
    const Group weights = load_group(UP_TYPE, Row(UP, panel, lane, HIDDEN_WIDTH), group / 2, side);
    float addend = add_group(0, UP_TYPE, weights, 0) * up_factor;
    if (HAS_UP_BIAS && group == 0) addend += vector_at(3, min(row, WIDTH - 1));
    if (WIDTH % PANEL_ROWS == 0 || row < WIDTH) outputs[start + row] = addend;
  }
}

void main() {
  load_levels(DOWN_TYPE, UP_TYPE, THREADS);
  add_to_stream();
  barrier();
  for (uint group = thread_index(); group < 2 * UNITS; group += THREADS) prepare(DOWN_TYPE, group);
  barrier();
  narrow();
  barrier();
  if (thread_index() == 0) prepare(UP_TYPE, 0);
  barrier();
  if (gl_WorkGroupID.x % 2 == 0) {
    widen(0);
  } else {
    widen(1);
  }
}
