#version 450
// Norms and turns one head of one row, then writes a query to the output, or a key or a value to the cache.
// Vectors: the frequencies, the queries' scale, the keys' scale. Grid: (bound KV heads * members, rows).
#include "prelude.glsl"
#include "cache.glsl"

layout(constant_id = 4) const bool NORM = false;
layout(constant_id = 5) const bool ADJACENT_PAIRS = false;
layout(local_size_x = 64) in;

const uint THREADS = gl_WorkGroupSize.x;

#include "sum.glsl"

layout(binding = CACHE_BINDING) writeonly buffer Cache { uint cache[]; };

layout(push_constant) uniform Arguments {
  uint group;  // Query heads for each KV head.
  uint kv_heads;
  uint first_kv_head;
  uint pages;
  uint turned_pairs;
  float magnitude;
  float epsilon;
  uint members;  // Of a KV head: its queries, then perhaps its key and its value.
  uint input_width;
  uint norms_values;
  uint window;
};

const uint QUERY = 0, KEY = 1, VALUE = 2;

shared float head[8 * OCTETS];

vec2 double_angle(vec2 turn) { return vec2(turn.x * turn.x - turn.y * turn.y, 2 * turn.x * turn.y); }

// Vulkan promises its sine only to 2^-11, and only within one turn, so this sums the series for a quarter of the angle.
// The first two parts of 2 pi are so short that their products are exact for a million positions and more.
vec2 cosine_and_sine(uint position, float frequency) {
  precise const float angle = float(position) * frequency;
  const float turns = round(angle * 0.15915494309189535);
  precise const float reduced = angle - turns * 6.25 - turns * 0.03125 - turns * 0.0019353071795864769;
  const float x = reduced / 4;
  vec2 series = vec2(1);
  [[unroll]] for (uint n = 8; n > 0; n -= 2) series = 1 - x * x / vec2(n * (n - 1), n * (n + 1)) * series;
  return double_angle(double_angle(series * vec2(1, x)));
}

// Drivers may round packHalf2x16 toward zero, which would shrink every key, so this rounds to nearest first.
uint to_halves(vec2 pair) {
  const uvec2 bits = floatBitsToUint(pair);
  const vec2 rounded = uintBitsToFloat(bits + 0xFFF + (bits >> 13 & 1) & 0xFFFFE000u);
  return packHalf2x16(mix(rounded, pair, isnan(pair)));
}

void load_head(uint start, uint kind) {
  float factor = 1;
  if (NORM) {
    float squares = 0;
    for (uint d = thread_index(); d < HEAD_WIDTH; d += THREADS) squares += inputs[start + d] * inputs[start + d];
    const float inverse_size = inversesqrt(workgroup_sum(squares) / float(HEAD_WIDTH) + epsilon);
    if (kind != VALUE || norms_values != 0) factor = inverse_size;
  }
  for (uint d = thread_index(); d < 8 * OCTETS; d += THREADS) {
    float value = inputs[start + min(d, HEAD_WIDTH - 1)] * factor;
    if (NORM && kind != VALUE) value *= vector_at(1 + kind, min(d, HEAD_WIDTH - 1));
    head[d] = d < HEAD_WIDTH ? value : 0;
  }
}

void turn_head(uint position) {
  for (uint pair = thread_index(); pair < turned_pairs; pair += THREADS) {
    const uint a = ADJACENT_PAIRS ? 2 * pair : pair, b = ADJACENT_PAIRS ? a + 1 : a + turned_pairs;
    const vec2 turn = cosine_and_sine(position, vector_at(0, pair)) * magnitude;
    const vec2 before = vec2(head[a], head[b]);
    head[a] = before.x * turn.x - before.y * turn.y;
    head[b] = before.x * turn.y + before.y * turn.x;
  }
}

// mix_group() of device/cache_rounding.h, as a plain product: that takes fewer barriers than the butterflies.
void mix_groups() {
  [[dont_unroll]] for (uint first = 0; first < HEAD_WIDTH; first += THREADS) {
    const uint d = min(first + thread_index(), HEAD_WIDTH - 1);
    float sum = 0;
    for (uint j = 0; j < CACHE_GROUP; ++j) sum += (bitCount(d & j) % 2 == 0 ? 1 : -1) * head[(d & -CACHE_GROUP) + j];
    barrier();
    if (first + thread_index() < HEAD_WIDTH) head[d] = sum * inversesqrt(float(CACHE_GROUP));
  }
  barrier();
}

vec2 level_range(uint type) { return type == Q8_CACHE ? vec2(-127, 127) : vec2(-8, 7); }

// As round_group() finds it, before it is rounded to f16.
float step_of(uint type, uint group_index) {
  float extreme = 0;
  for (uint j = 0; j < CACHE_GROUP; ++j) {
    const float value = head[min(group_index * CACHE_GROUP, HEAD_WIDTH - CACHE_GROUP) + j];
    if (abs(value) > abs(extreme) || isnan(value)) extreme = value;
  }
  return extreme / level_range(type).x;
}

uint level_word(uint type, uint word) {
  const uint count = 8 / octet_words(type), bits = 32 / count, first = word * count;
  if (type == F16_CACHE) return to_halves(vec2(head[first], head[first + 1]));
  const float step_size = unpackHalf2x16(to_halves(vec2(step_of(type, first / CACHE_GROUP)))).x;
  uint levels = 0;
  for (uint i = 0; i < count; ++i) {
    const float level = clamp(floor(head[first + i] / step_size + 0.5), level_range(type).x, level_range(type).y);
    levels |= (uint(int(level)) & (1 << bits) - 1) << bits * i;
  }
  return levels;
}

void store_entry(uint type, bool is_key, uint page, uint slot) {
  for (uint word = thread_index(); word < level_words(type); word += THREADS) {
    const uint index = is_key ? key_octet(page, slot, word / octet_words(type)) + word % octet_words(type)
                              : value_levels(page, slot) + word;
    cache[index] = level_word(type, word);
  }
  const uint word = thread_index();
  if (word >= step_words(type)) return;
  cache[is_key ? key_steps(page, slot, word) : value_steps(page, slot) + word] =
      to_halves(vec2(step_of(type, 2 * word), step_of(type, 2 * word + 1)));
}

void main() {
  const uint row = gl_WorkGroupID.y, position = position_of(row);
  const uint bound_head = gl_WorkGroupID.x / members, member = gl_WorkGroupID.x % members;
  const uint kv_head = first_kv_head + bound_head, heads = group * kv_heads;
  const uint kind = member < group ? QUERY : member == group ? KEY : VALUE;
  const uint index = kind == QUERY ? kv_head * group + member : heads + (kind - KEY) * kv_heads + kv_head;

  load_head(row * input_width + index * HEAD_WIDTH, kind);
  barrier();
  if (kind != VALUE) {
    turn_head(position);
    barrier();
    if (KEY_TYPE != F16_CACHE) mix_groups();
  }
  if (kind == QUERY) {
    for (uint d = thread_index(); d < HEAD_WIDTH; d += THREADS) outputs[(row * heads + index) * HEAD_WIDTH + d] = head[d];
    return;
  }
  const uint page = page_start(bound_head, pages, page_at(page_table_of(row, window), position / PAGE_TOKENS));
  if (kind == KEY) {
    store_entry(KEY_TYPE, true, page, position % PAGE_TOKENS);
  } else {
    store_entry(VALUE_TYPE, false, page, position % PAGE_TOKENS);
  }
}
