#version 450
// Norms and turns one head of one row, then writes a query to the output or a key and its value to the cache.
// Vectors: the frequencies, the queries' scale, the keys' scale. Grid: (bound KV heads * (group + 1), rows).
#include "prelude.glsl"
#include "cache.glsl"

layout(constant_id = 2) const bool NORM = false;
layout(constant_id = 3) const bool ADJACENT_PAIRS = false;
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
};

shared float head[HEAD_WIDTH];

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

void load_head(uint start, bool is_key) {
  float factor = 1;
  if (NORM) {
    float squares = 0;
    for (uint d = thread_index(); d < HEAD_WIDTH; d += THREADS) squares += inputs[start + d] * inputs[start + d];
    factor = inversesqrt(workgroup_sum(squares) / float(HEAD_WIDTH) + epsilon);
  }
  for (uint d = thread_index(); d < HEAD_WIDTH; d += THREADS) {
    head[d] = NORM ? inputs[start + d] * factor * vector_at(is_key ? 2 : 1, d) : inputs[start + d];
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

void main() {
  const uint row = gl_WorkGroupID.y, position = position_of(row);
  const uint bound_head = gl_WorkGroupID.x / (group + 1), member = gl_WorkGroupID.x % (group + 1);
  const uint kv_head = first_kv_head + bound_head, heads = group * kv_heads;
  const bool is_key = member == group;
  const uint index = is_key ? heads + kv_head : kv_head * group + member;
  const uint start = (row * (heads + 2 * kv_heads) + index) * HEAD_WIDTH;

  load_head(start, is_key);
  barrier();
  turn_head(position);
  barrier();

  if (!is_key) {
    for (uint d = thread_index(); d < HEAD_WIDTH; d += THREADS) outputs[(row * heads + index) * HEAD_WIDTH + d] = head[d];
    return;
  }
  const uint page = page_start(bound_head, pages, page_at(page_table_of(row), position / PAGE_TOKENS));
  const uint slot = position % PAGE_TOKENS;
  for (uint word = thread_index(); word < HEAD_WORDS; word += THREADS) {
    uvec2 key_and_value = uvec2(0);
    if (2 * word < HEAD_WIDTH) {
      const uint value = start + kv_heads * HEAD_WIDTH + 2 * word;
      key_and_value.x = to_halves(vec2(head[2 * word], head[2 * word + 1]));
      key_and_value.y = to_halves(vec2(inputs[value], inputs[value + 1]));
    }
    cache[4 * key_quad(page, slot, word / 4) + word % 4] = key_and_value.x;
    cache[value_word(page, slot, word)] = key_and_value.y;
  }
}
