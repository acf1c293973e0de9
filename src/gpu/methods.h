#pragma once

#include <optional>
#include <vector>

#include "gpu/choices.h"
#include "gpu/limits.h"
#include "plan/plan.h"

// The ways in which an op can multiply by its matrices.
namespace candor::gpu {

inline constexpr std::uint32_t most_matvec_tokens = 16;

struct Workload {
  enum class Form { sum, gated, experts, adapter };

  Form form{};
  std::vector<const Weight*> matrices;
  std::uint32_t tokens = 0;
  std::uint32_t tile_choices = 0;  // For experts, the size of the tiles that their choices are sorted into, if any.
};

struct Method {
  Kernel kernel{};
  Rung rung{};
  std::uint32_t tokens = 0;  // Of a workgroup.
  // For matvec. Gated matrices are mostly tall enough to fill a GPU with 4 bands, and others need 16. Else 8.
  bool usual_bands = true;

  Precision precision() const { return shader_of(kernel, rung).variant.precision; }
};

// It is the same for all numbers of tokens up to the next power of two. Its precision is int8 only if every matrix is
// quantized, and fp32 if every matrix is F32.
Method choose_method(const Workload& workload, const ShaderLimits& limits, Choices& choices);

// For shaders/adapter.comp, with the same promises. None if the adapter is better done in steps.
std::optional<Rung> choose_adapter_rung(const Workload& workload, Choices& choices);

// Among how many subgroups a cooperative rung of matmul divides a tile's rows; the rest divide its tokens. None if the
// tile has too few fragments of this shape for all.
std::optional<std::uint32_t> row_subgroups(const MatrixShape& shape, std::uint32_t tile_tokens,
                                           const ShaderLimits& limits);

const MatrixShape& matrix_shape(Rung rung, const ShaderLimits& limits);

}  // namespace candor::gpu
