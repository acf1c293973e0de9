// How the kernels of a mixture of experts tell each other where rows go. Choice number row * chosen + k is the row's
// k-th expert, and has a row of its own in the hidden values and in the experts' results.
//
// route.comp writes a Choice for each. For many rows, group.comp then sorts them into tiles: an expert, a count, and
// room for a tile's worth of choices' numbers. The tiles after the last have a count of 0.
struct Choice {
  uint expert;
  float share;
};

const uint TILE_HEADER_WORDS = 2;
const uint MAX_EXPERTS = 1024;

layout(binding = CACHE_BINDING) readonly buffer Choices { Choice choices[]; };
layout(binding = CACHE_BINDING) readonly buffer Tiles { uint tile_words[]; };
