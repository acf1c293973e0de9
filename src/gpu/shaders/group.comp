#version 450
// Sorts a step's choices into tiles by expert. Their order within an expert varies from run to run, and changes no
// result. Grid: one workgroup.
#include "prelude.glsl"
#include "routes.glsl"

layout(local_size_x = 256) in;

const uint THREADS = gl_WorkGroupSize.x;

layout(binding = OUTPUT_BINDING) writeonly buffer NewTiles { uint new_tile_words[]; };

layout(push_constant) uniform Arguments {
  uint choice_count;
  uint experts;
  uint tile_choices;  // A power of two.
  uint tiles;
};

shared uint counts[MAX_EXPERTS];
shared uint next_places[MAX_EXPERTS];  // Counted through the tiles, without their headers.

uint tile_start(uint tile) { return tile * (TILE_HEADER_WORDS + tile_choices); }

uint places_before(uint expert) {
  uint places = 0;
  for (uint earlier = 0; earlier < expert; ++earlier) places += counts[earlier] + tile_choices - 1 & -tile_choices;
  return places;
}

void main() {
  const uint thread = thread_index();
  for (uint expert = thread; expert < experts; expert += THREADS) counts[expert] = 0;
  barrier();
  for (uint i = thread; i < choice_count; i += THREADS) atomicAdd(counts[choices[i].expert], 1);
  barrier();
  for (uint expert = thread; expert < experts; expert += THREADS) {
    const uint first = places_before(expert);
    next_places[expert] = first;
    for (uint done = 0; done < counts[expert]; done += tile_choices) {
      const uint start = tile_start((first + done) / tile_choices);
      new_tile_words[start] = expert;
      new_tile_words[start + 1] = min(counts[expert] - done, tile_choices);
    }
  }
  for (uint tile = places_before(experts) / tile_choices + thread; tile < tiles; tile += THREADS) {
    new_tile_words[tile_start(tile) + 1] = 0;
  }
  barrier();
  for (uint i = thread; i < choice_count; i += THREADS) {
    const uint place = atomicAdd(next_places[choices[i].expert], 1);
    new_tile_words[tile_start(place / tile_choices) + TILE_HEADER_WORDS + place % tile_choices] = i;
  }
}
