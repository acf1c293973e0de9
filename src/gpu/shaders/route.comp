#version 450
// Chooses a row's experts. Each thread counts the scores that beat its own, which takes one barrier where picking the
// best again and again would take one for each choice. Grid: (1, rows).
#include "prelude.glsl"
#include "routes.glsl"

layout(constant_id = 1) const uint EXPERTS = 1;
layout(constant_id = 2) const uint CHOSEN = 1;
layout(local_size_x_id = 3) in;

const uint THREADS = gl_WorkGroupSize.x;
const uint QUADS = (EXPERTS + 3) / 4;

layout(binding = OUTPUT_BINDING) writeonly buffer NewChoices { Choice new_choices[]; };

layout(push_constant) uniform Arguments { Columns score_columns; };

// Integers in the order of the scores. That order is total, so every place is taken even if some are NaN.
shared int ranks[4 * QUADS];
shared Choice best[CHOSEN];  // With scores for shares.
shared bool spoiled;

int rank_of(float score) {
  const int bits = floatBitsToInt(score);
  return bits < 0 ? -(bits & 0x7FFFFFFF) : bits;
}

void main() {
  const uint row = gl_WorkGroupID.y, thread = thread_index();
  if (thread == 0) spoiled = false;
  for (uint expert = thread; expert < 4 * QUADS; expert += THREADS) {
    const float score = inputs[index_in(score_columns, row, min(expert, EXPERTS - 1))];
    ranks[expert] = expert < EXPERTS ? rank_of(score) : 1 << 31;
  }
  barrier();
  for (uint expert = thread; expert < EXPERTS; expert += THREADS) {
    const float score = inputs[index_in(score_columns, row, expert)];
    const int own = ranks[expert];
    uint place = 0;
    [[dont_unroll]] for (uint quad = 0; quad < QUADS; ++quad) {
      [[unroll]] for (uint i = 0; i < 4; ++i) {
        const uint other = 4 * quad + i;
        place += uint(ranks[other] > own - int(other < expert));
      }
    }
    if (place < CHOSEN) best[place] = Choice(expert, score);
    if (isnan(score)) spoiled = true;
  }
  barrier();
  if (thread >= CHOSEN) return;
  float total = 0;
  for (uint k = 0; k < CHOSEN; ++k) total += exp(best[k].share - best[0].share);
  const float share = spoiled ? uintBitsToFloat(0x7FC00000u) : exp(best[thread].share - best[0].share) / total;
  new_choices[row * CHOSEN + thread] = Choice(best[thread].expert, share);
}
