// The arithmetic of matvec.comp in fp32. For few tokens, a group's scale is applied to its dot product, and its offset
// to the sum of its activations, which is the same for every row. For more, it costs less to apply them to the weights.
const bool FEW_TOKENS = TOKENS <= 4;

shared float activation_sums[FEW_TOKENS ? 2 * UNITS * TOKENS : 1];

bool scales_dots(uint type) { return FEW_TOKENS && type != Q2_K; }
bool needs_sums(uint type) { return scales_dots(type) && has_offset(type); }

void prepare(uint types[2], uint first_token) {
  if (!needs_sums(types[0]) && !(GATED && needs_sums(types[1]))) return;
  for (uint index = thread_index(); index < 2 * UNITS * TOKENS; index += THREADS) {
    const uint token = index / (2 * UNITS), group = index % (2 * UNITS);
    vec4 sum = vec4(0);
    [[unroll]] for (uint i = 0; i < 8; ++i) sum += four_activations(input_row(first_token + token), 8 * group + i);
    activation_sums[group * TOKENS + token] = sum.x + sum.y + sum.z + sum.w;
  }
  barrier();
}

// A token takes so many quads of columns before the next has its turn.
const uint RUN = FEW_TOKENS ? 1 : 4;

void add_group(uint types[2], Row row, uint first_token, uint unit, uint side) {
  Group groups[2];
  float dots[2][TOKENS];
  [[unroll]] for (uint m = 0; m < MATRICES; ++m) {
    groups[m] = group_of(types, m, row, unit, side);
    [[unroll]] for (uint t = 0; t < TOKENS; ++t) dots[m][t] = scales_dots(types[m]) ? 0 : sums[m][t];
  }
  [[unroll]] for (uint first = 0; first < 8; first += RUN) {
    vec4 values[2][RUN];
    [[unroll]] for (uint j = 0; j < MATRICES * RUN; ++j) {
      const uint m = j / RUN, i = first + j % RUN, type = types[m];
      values[m][j % RUN] = scales_dots(type) ? four_values(type, groups[m], i) : four_weights(type, groups[m], i);
    }
    [[unroll]] for (uint t = 0; t < TOKENS; ++t) {
      [[unroll]] for (uint j = 0; j < MATRICES * RUN; ++j) {
        const uint m = j % MATRICES, i = first + j / MATRICES, type = types[m];
        const vec4 activations = four_activations(input_row(first_token + t), 16 * unit + (8 * side + i));
        dots[m][t] = add_dot(dots[m][t], values[m][j / MATRICES], activations);
        if (!scales_dots(type)) {
          sums[m][t] = dots[m][t];
        } else if (i == 7 || i == 3 && has_two_scales(type)) {
          sums[m][t] = fma(dots[m][t], groups[m].scales[i / 4], sums[m][t]);
          dots[m][t] = 0;
        }
        if (i == 7 && needs_sums(type)) {
          sums[m][t] = fma(groups[m].offsets.x, activation_sums[(2 * unit + side) * TOKENS + t], sums[m][t]);
        }
      }
    }
  }
}

void add_unit(uint types[2], Row row, uint first_token, uint unit) {
  [[unroll]] for (uint side = 0; side < 2; ++side) add_group(types, row, first_token, unit, side);
}
