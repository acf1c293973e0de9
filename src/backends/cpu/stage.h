#pragma once

#include <memory>

#include "backends/cpu/kernels.h"
#include "base/thread_pool.h"
#include "device/device.h"

namespace candor::cpu {

// The kernels of one instruction set stand or fall together.
Variant variant_of(const Kernels& kernels);

std::uint64_t op_scratch_bytes(const Plan& plan, const Op& op, const Capacity& capacity, unsigned threads);

std::unique_ptr<Stage> make_stage(const Plan& plan, const StageLayout& layout, const Kernels& kernels,
                                  ThreadPool& pool);

}  // namespace candor::cpu
