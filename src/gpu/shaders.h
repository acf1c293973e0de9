#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "device/device.h"

namespace candor::gpu {

// One for each file in shaders/.
enum class Kernel {
  activate,
  adapter,
  attention,
  attention_decode,
  attention_merge,
  combine,
  convolution,
  delta_chunks,
  delta_scan,
  delta_solve,
  embed,
  group,
  matmul,
  matvec,
  norm,
  quantize,
  read,
  rope_store,
  route,
  select_rows,
  top_k
};

// From best to plainest. cooperative_matrix multiplies in fp16. Every rung but the last has pinned subgroups.
enum class Rung { cooperative_matrix, cooperative_int8, integer_dot, subgroup, plain };

struct Shader {
  Kernel kernel;
  Rung rung;
  Variant variant;
  std::span<const std::uint32_t> spirv;

  bool needs_subgroups() const { return rung != Rung::plain; }
};

struct ShaderLimits;

// In both lists, a kernel's go from best to plainest.
std::span<const Shader> built_shaders();
std::vector<const Shader*> runnable_shaders(const ShaderLimits& limits);

const Shader& shader_of(Kernel kernel, Rung rung);

}  // namespace candor::gpu
