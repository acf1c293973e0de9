#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "device/device.h"
#include "verify/trial.h"

namespace candor::verify {

// How near a variant came to its tolerance, which is 1.
struct Margin {
  Variant variant;
  double share = 0;
};

struct Fault {
  std::vector<Variant> variants;  // Those that the op ran.
  std::string evidence;           // The op, the step and the numbers.
};

struct Outcome {
  std::vector<Margin> margins;  // Of the variants that ran and were right.
  std::optional<Fault> fault;   // The first; the trial ends there.
  bool finished = true;         // False if the model's own numbers were not finite, so that it could not go on.

  void include(const Margin& margin);
};

// Throws Stopped between steps if Ctrl-C is being caught and was pressed.
Outcome run_trial(const Trial& trial, Device& device, std::span<const Variant> excluded);

// The best of a few runs of the trial's shortest step, without its intermediates.
std::chrono::duration<double> time_trial(const Trial& trial, Device& device, std::span<const Variant> excluded);

}  // namespace candor::verify
