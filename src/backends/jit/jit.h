#pragma once

#include "gpu/gpu_device.h"

// HIP, CUDA and OpenCL. Their libraries are loaded at run time, and compile the kernels for the card that is there.
// Only on Linux: elsewhere, discover() finds none of them installed.
namespace candor::jit {

inline constexpr std::array apis = {Api::hip, Api::cuda, Api::opencl};

// Looks afresh. An API that is not installed has neither devices nor problems. Runtimes do crash and hang as they
// start, so the first time a copy of this process goes ahead. `is_the_only_one` promises that no other API will follow.
gpu::Discovery discover(Api api, const gpu::Amend& amend = {}, bool is_the_only_one = false);
// The same for a caller that is such a copy.
gpu::Discovery discover_at_risk(Api api, const gpu::Amend& amend = {});
// That, with a problem for each card that its compiler cannot compile for.
gpu::Discovery examine_at_risk(Api api);

}  // namespace candor::jit
