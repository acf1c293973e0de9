#pragma once

#include <cstdint>
#include <span>

// Quantizing a group of weights means choosing an evenly spaced grid and rounding each weight to it. These functions
// look for the grid with the least squared error. A group's size is a multiple of 4.
namespace candor::encoding {

// The integers that a type can store.
struct Levels {
  int lowest, highest;
};

// Level q stands for step * q + offset.
struct Grid {
  float step = 0, offset = 0;
};

// The best grid with no offset. Its step may be negative, which puts the side with more levels where it is needed.
Grid fit_step(std::span<const float> group, Levels levels);

// The best grid for levels that start at 0, with a step of at least 0 and an offset of at most `max_offset`.
Grid fit_step_and_offset(std::span<const float> group, Levels levels, float max_offset);

float squared_error(std::span<const float> group, Levels levels, Grid grid);

void round_to_grid(std::span<const float> group, Levels levels, Grid grid, std::span<std::int8_t> rounded);

}  // namespace candor::encoding
