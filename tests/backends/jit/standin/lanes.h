#pragma once

// What the emulator and an emulated kernel know of each other. A kernel is compiled without a library.
struct LaneWords {
  unsigned at[16];
};

struct Lanes {
  unsigned thread, group_x, group_y;
  void (*barrier)();
  // Waits for the whole wave, which must be at the same line, and gives what each of its lanes has brought.
  const LaneWords* (*exchange)(const LaneWords& own, int line);
  unsigned wave_size;
};
