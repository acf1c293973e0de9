#version 450
// The best `count` of one chunk of a row, in order. A row of several chunks takes further passes, each over the lists
// that the last one wrote side by side. In those, as in the row, the earlier of two equals has the earlier column, so
// a number's place in the chunk settles ties. Numbers are only ever moved as bits, which no driver can flush or round.
// Grid: (chunks, rows).
#include "prelude.glsl"

layout(local_size_x = 256) in;  // op::TopK::max_count: a thread for each of the best.

const uint THREADS = gl_WorkGroupSize.x;
const uint PLACE_BITS = 12;
const uint CHUNK = 1 << PLACE_BITS;
const uint SHARE = CHUNK / THREADS;

layout(binding = INPUT_BINDING) readonly buffer InputWords { uint input_words[]; };
layout(binding = OUTPUT_BINDING) writeonly buffer OutputWords { uint output_words[]; };

// A row of lists is their numbers, then as many columns.
layout(push_constant) uniform Arguments {
  uint width;
  uint reads_lists;
  uint count;
  uint list_width;  // Of all the lists that this pass writes. If there is only one, zeros fill it up.
};

shared uint tallies[32 + PLACE_BITS];  // One for each round of the search, so that a round takes one barrier.
shared uint found;
shared uvec2 best[THREADS];  // Ranks and places.

// Integers in the order of the numbers, above 0. Both zeros are equal, and what is not finite is highest.
uint rank_of(uint bits) {
  const uint size = bits & 0x7FFFFFFFu;
  return size >= 0x7F800000u ? ~0u : bits == size ? 0x80000000u + size : 0x80000000u - size;
}

uint ranks[SHARE];

uint place_of(uint i) { return i * THREADS + thread_index(); }
bool precedes(uvec2 a, uvec2 b) { return a.x > b.x || (a.x == b.x && a.y < b.y); }

uint tally(uint round, uint own) {
  atomicAdd(tallies[round], own);
  barrier();
  return tallies[round];
}

// The rank and place that exactly `wanted` numbers precede, found bit by bit. Most searches end within twenty rounds.
uvec2 find_bar(uint wanted) {
  uvec2 bar = uvec2(0);
  uint reached = 0;
  [[dont_unroll]] for (uint round = 0; round < 32 && reached != wanted; ++round) {
    const uint trial = bar.x | 0x80000000u >> round;
    uint own = 0;
    [[unroll]] for (uint i = 0; i < SHARE; ++i) own += uint(ranks[i] >= trial);
    reached = tally(round, own);
    if (reached >= wanted) bar.x = trial;
  }
  if (reached == wanted) return uvec2(bar.x, CHUNK);
  [[dont_unroll]] for (uint round = 0; round < PLACE_BITS; ++round) {
    const uvec2 trial = uvec2(bar.x, bar.y | CHUNK / 2 >> round);
    uint own = 0;
    [[unroll]] for (uint i = 0; i < SHARE; ++i) own += uint(precedes(uvec2(ranks[i], place_of(i)), trial));
    if (tally(32 + round, own) <= wanted) bar = trial;
  }
  return bar;
}

void main() {
  const uint thread = thread_index(), row = gl_WorkGroupID.y, first = gl_WorkGroupID.x * CHUNK;
  const uint start = row * width * (1 + reads_lists) + first;
  const uint size = min(width - first, CHUNK), wanted = min(count, size);
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    const uint rank = rank_of(input_words[start + min(place_of(i), size - 1)]);
    ranks[i] = place_of(i) < size ? rank : 0;
  }
  if (thread < tallies.length()) tallies[thread] = 0;
  if (thread == 0) found = 0;
  barrier();

  const uvec2 bar = find_bar(wanted);
  [[unroll]] for (uint i = 0; i < SHARE; ++i) {
    const uvec2 entry = uvec2(ranks[i], place_of(i));
    if (precedes(entry, bar)) best[atomicAdd(found, 1)] = entry;
  }
  barrier();

  uint order = thread;
  uvec2 number_and_column = uvec2(0);
  if (thread < wanted) {
    const uvec2 own = best[thread];
    number_and_column = uvec2(input_words[start + own.y], floatBitsToUint(float(first + own.y)));
    if (reads_lists != 0) number_and_column.y = input_words[start + width + own.y];
    order = 0;
    for (uint other = 0; other < wanted; ++other) order += uint(precedes(best[other], own));
  } else if (width > CHUNK) {
    return;
  }
  const uint to = 2 * row * list_width + gl_WorkGroupID.x * count + order;
  output_words[to] = number_and_column.x;
  output_words[to + list_width] = number_and_column.y;
}
