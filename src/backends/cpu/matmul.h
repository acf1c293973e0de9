#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "backends/cpu/workers.h"
#include "quant/weight_type.h"

// Shares matmuls out among the threads.
namespace candor::cpu {

struct PackedProjection {
  WeightType type;
  std::size_t rows;
  std::size_t row_bytes;  // As packed.
  const std::byte* panels;
  const float* bias;  // May be null.
  float factor;
};

// Some of the input's tokens times one matrix, into some of the output's columns.
struct MatmulJob {
  PackedProjection projection;
  std::optional<PackedProjection> gated;  // If given, the result is activation(projection, gated).
  std::size_t first_token = 0;
  std::size_t tokens = 0;
  std::size_t first_column = 0;
  std::size_t end_task = 0;  // multiply() numbers the tasks here.
};

struct MatmulOperands {
  const float* in;  // [tokens][in_width]
  std::size_t tokens;
  std::size_t in_width;
  float* out;  // [tokens][out_width]
  std::size_t out_width;
  const float* residual = nullptr;  // Like `out`, for jobs that are not gated.
  Activation activation = Activation::silu;
};

std::uint64_t matmul_scratch_bytes(std::size_t tokens, std::size_t in_width, unsigned threads);

// Runs all the jobs in one loop, so that many small ones keep the threads as busy as a large one.
void multiply(const Workers& workers, const MatmulOperands& operands, std::span<MatmulJob> jobs);

}  // namespace candor::cpu
