// The part of matrix.glsl for the types of quant/codebooks.h. A group is a quad of 4-bit codes, and each code picks a
// level in shared memory, where the 16 of a set lie in different banks. The constants come in a buffer, because drivers
// are slow to compile large constant arrays, and some copy them for every thread.
const uint LEVELS = 6 * 16;

layout(binding = CODEBOOKS_BINDING) readonly buffer Codebooks {
  float all_levels[LEVELS];
  uint grid_entries[];
};
// Each is a float's bits or, on the rungs that multiply integers, a byte.
shared uint levels[LEVELS];

uint level_entry(float level) {
#if defined(INTEGER_DOT) || defined(COOPERATIVE_INT8)
  return uint(int(level)) & 255;
#else
  return floatBitsToUint(level);
#endif
}

// Where each starts among the entries.
const uint IQ3_S_GRID = 0, IQ3_XXS_GRID = 512, IQ2_S_GRID = 768, IQ2_XS_GRID = 1792, IQ2_XXS_GRID = 2304,
           IQ1_GRID = 2560;

// A workgroup calls this, with all its `threads`, before it decodes weights of either type.
void load_levels(uint type, uint other_type, uint threads) {
  if (!has_levels(type) && !has_levels(other_type)) return;
  for (uint i = thread_index(); i < LEVELS; i += threads) levels[i] = level_entry(all_levels[i]);
  barrier();
}

uint first_level(uint type) {
  if (type == IQ4_NL || type == IQ4_XS) return 0;
  if (type == MXFP4 || type == NVFP4) return 16;
  return type == IQ3_S ? 32 : type == IQ3_XXS ? 48 : type == IQ1_S || type == IQ1_M ? 80 : 64;
}

// The entries of columns 4i to 4i + 3. Codes keep the order that their type has in the file, or in its grid.
uvec4 four_level_entries(uint type, uvec4 codes, uint i) {
  const uint word = has_grid(type) ? i / 2 : type == NVFP4 ? i / 4 * 2 + i % 2 : i % 4;
  const uint side = has_grid(type) ? i % 2 : type == NVFP4 ? i / 2 % 2 : i / 4;
  const uint bytes = codes[word] >> 4 * side & 0x0F0F0F0Fu;
  const uvec4 at = first_level(type) + uvec4(bytes & 255, bytes >> 8 & 255, bytes >> 16 & 255, bytes >> 24);
  return uvec4(levels[at.x], levels[at.y], levels[at.z], levels[at.w]);
}

vec4 four_levels(uint type, uvec4 codes, uint i) { return uintBitsToFloat(four_level_entries(type, codes, i)); }

uint four_level_bytes(uint type, uvec4 codes, uint i) {
  const uvec4 bytes = four_level_entries(type, codes, i);
  return ((bytes.w << 8 | bytes.z) << 8 | bytes.y) << 8 | bytes.x;
}

// `g` is the group within the block.
void read_nibbles(uint type, Block block, uint g, inout Group group) {
  group.quads[0] = quad_of(block, g);
  if (type == MXFP4) {
    // The two smallest scales become zero. They are denormals, which a GPU may flush anyway.
    group.scales = vec2(uintBitsToFloat(max(lone_half(block) >> 8 * g & 255, 1) - 1 << 23));
    return;
  }
  const uint first = word_of(block, 0);
  if (type == IQ4_NL) {
    group.scales = vec2(half_of(first, g));
  } else if (type == IQ4_XS) {
    const uint factor = word_of(block, 1) >> 4 * g & 15 | first >> 12 + 2 * g & 48;
    group.scales = vec2(half_of(first, 0) * float(int(factor) - 32));
  } else {
    const uint two = first >> 16 * g;
    const vec2 scales = 128 * unpackHalf2x16((two & 0x7F) << 7 | (two & 0x7F00) << 15);
    group.scales = mix(scales, vec2(0), equal(uvec2(two, two >> 8) & 255, uvec2(0x7F)));
  }
}

uvec4 four_fields(uint word, uint bits) { return uvec4(word) >> uvec4(0, 1, 2, 3) * bits & (1 << bits) - 1; }

// The block's words from `first_bit` on, to the end of that word.
uint bits_of(Block block, uint word, uint first_bit) { return word_of(block, word + first_bit / 32) >> first_bit % 32; }

uvec4 four_entries(uvec4 at) {
  return uvec4(grid_entries[at.x], grid_entries[at.y], grid_entries[at.z], grid_entries[at.w]);
}

// What a grid type stores for four runs of 8 weights. The IQ3 types have two indices for each: the first four runs of
// 4 weights are in `indices` and the rest in `more_indices`.
struct Runs {
  uvec4 indices, more_indices;
  uvec4 signs;
  uvec2 scales;  // Each stands for 2s + 1.
};

Runs read_runs(uint type, Block block, uint g) {
  Runs runs = Runs(uvec4(0), uvec4(0), uvec4(0), uvec2(0));
  if (type == IQ2_XS) {
    const uvec2 words = uvec2(word_of(block, 2 * g), word_of(block, 2 * g + 1));
    const uvec4 both = words.xxyy >> uvec4(0, 16, 0, 16);
    runs.indices = IQ2_XS_GRID + (both & 511);
    runs.signs = both >> 9 & 127;
  } else {
    runs.indices = four_fields(word_of(block, type == IQ3_S || type == IQ3_XXS || type == IQ2_XXS ? 2 * g : g), 8);
    runs.more_indices = four_fields(word_of(block, type == IQ3_S || type == IQ3_XXS ? 2 * g + 1 : 0), 8);
  }

  if (type == IQ3_S) {
    const uint tops = bits_of(block, 16, 8 * g);
    runs.indices += IQ3_S_GRID + 256 * four_fields(tops, 1);
    runs.more_indices += IQ3_S_GRID + 256 * four_fields(tops >> 4, 1);
    runs.signs = four_fields(word_of(block, 18 + g), 8);
    runs.scales = uvec2(word_of(block, 26) >> 4 * g & 15);
  } else if (type == IQ3_XXS || type == IQ2_XXS) {
    const uint own = word_of(block, type == IQ3_XXS ? 16 + g : 2 * g + 1);
    runs.indices += type == IQ3_XXS ? IQ3_XXS_GRID : IQ2_XXS_GRID;
    runs.more_indices += IQ3_XXS_GRID;
    runs.signs = four_fields(own, 7);
    runs.scales = uvec2(own >> 28);
  } else if (type == IQ2_S || type == IQ2_XS) {
    if (type == IQ2_S) {
      runs.indices += IQ2_S_GRID + 256 * four_fields(bits_of(block, 16, 8 * g), 2);
      runs.signs = four_fields(word_of(block, 8 + g), 8);
    }
    runs.scales = four_fields(bits_of(block, type == IQ2_S ? 18 : 16, 8 * g), 4).xy;
  } else {
    const uint own = bits_of(block, 8, 16 * g);
    const uvec4 tops = four_fields(own, type == IQ1_S ? 3 : 4);
    runs.indices += IQ1_GRID + 256 * (tops & 7);
    runs.signs = type == IQ1_S ? uvec4(own >> 15 & 1) : tops >> 3;
    runs.scales = type == IQ1_S ? uvec2(own >> 12 & 7) : four_fields(bits_of(block, 12, g / 2 * 16 + g % 2 * 6), 3).xy;
  }
  return runs;
}

// Moves signs to the fourth bits of the codes. The product lays four copies of seven bits end to end.
uvec4 spread_signs(uint type, uvec4 signs) {
  if (type == IQ1_S || type == IQ1_M) return -signs & 0x88888888u;
  const uvec4 eighth = type == IQ3_S || type == IQ2_S ? signs >> 7 : uvec4(bitCount(signs));
  return ((signs & 127) * 0x204081 & 0x11111111) << 3 | eighth << 31;
}

void read_grid(uint type, Block block, uint g, inout Group group) {
  const Runs runs = read_runs(type, block, g);
  uvec4 codes = four_entries(runs.indices);
  if (type == IQ3_S || type == IQ3_XXS) {
    const uvec4 more = four_entries(runs.more_indices);
    codes = uvec4(codes.xz, more.xz) | uvec4(codes.yw, more.yw) << 4;
  }
  group.quads[0] = codes | spread_signs(type, runs.signs);

  uint scale;
  if (type == IQ1_M) {
    scale = word_of(block, 12) >> 12 & 0x000F000F | word_of(block, 13) >> 4 & 0x0F000F00;
    scale |= scale >> 12;
  } else {
    scale = lone_half(block);
  }
  group.scales = half_of(scale, 0) * (type == IQ3_S ? 1 : type == IQ3_XXS ? 0.25 : 0.125) * vec2(2 * runs.scales + 1);
}
