#pragma once

#include "engine/speed.h"

namespace candor::cli {

// Ranks the built-in list of models for these devices. It needs no network.
void print_suggestions(const EngineSettings& settings, const DeviceChoice& choice, Bandwidths& bandwidths, bool json);

// What bare `candor` prints: the device, and the first of the suggestions.
void print_first_steps();

}  // namespace candor::cli
