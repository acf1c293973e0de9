#pragma once

#include <cstdint>
#include <span>

#include "backends/cpu/workers.h"
#include "plan/ops.h"
#include "quant/tensor.h"

// Shares matmuls out among the threads.
namespace candor::cpu {

struct PackedProjection {
  const Tensor* matrix;  // For its type and shape.
  const std::byte* panels;
  const float* bias;  // May be null.
};

std::uint64_t matmul_scratch_bytes(std::size_t tokens, std::size_t columns, unsigned threads);

// See op::MatMul. `residual` may be null.
void matmul(const Workers& workers, const float* in, std::size_t tokens, std::span<const PackedProjection> segments,
            const float* residual, float* out);

// See op::GatedMatMul.
void gated_matmul(const Workers& workers, const float* in, std::size_t tokens, const PackedProjection& gate,
                  const PackedProjection& up, Activation activation, float* out);

}  // namespace candor::cpu
