#pragma once

#include <vector>

#include "backends/conformance/harness.h"
#include "plan/builder.h"
#include "support/random_model.h"

// The inputs and tolerances that tests of several ops share.
namespace candor::test {

// A few thousand fp32 roundings of 6e-8 each, with room for cancellation.
inline constexpr double fp32_tolerance = 3e-5;
// A key or value on the edge between two f16 numbers may round either way, which moves it by 2^-10.
inline constexpr double f16_cache_tolerance = 2e-3;
// An op's hidden values are not exact in int8, and a back end may round them, which adds about 0.6% of noise.
inline constexpr double int8_hidden_tolerance = 2e-2;
// Rounding activations to int8 adds noise of about 0.6% in each of a tiny model's nine matmuls.
inline constexpr double int8_model_tolerance = 5e-2;

// Trials for a plan without a cache, around the row counts at which back ends change kernel or tile. A back end that
// rounds these inputs to int8 loses nothing, and so can be held to fp32's tolerance.
std::vector<Trial> row_trials(RandomTensors& random, const Plan& plan,
                              const std::vector<std::uint32_t>& row_counts = {1, 2, 3, 4, 5, 8, 13, 17, 71});

// With inputs from a normal distribution.
Trial gaussian_trial(RandomTensors& random, const Plan& plan, std::vector<SequenceRun> runs);
// Leaves NaN in every page and state that its runs touch, as another sequence might have.
Trial poisoning_trial(const Plan& plan, std::vector<SequenceRun> runs);

std::vector<WeightType> every_type();

}  // namespace candor::test
