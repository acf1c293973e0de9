#include "gpu/methods.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "base/error.h"
#include "gpu/codebooks.h"
#include "gpu/limits.h"
#include "gpu/packing.h"

namespace candor::gpu {
namespace {

constexpr std::uint32_t tile_threads = 256;
constexpr std::uint32_t tile_rows = 2 * panel_rows;

// Of shaders/matmul_fp16_matrices.glsl. The other rungs' tiles fit the least shared memory that Candor accepts.
constexpr std::uint32_t fp16_tile_bytes(std::uint32_t tokens) {
  return 144 * (tile_rows + tokens) + shared_levels_bytes;
}

bool suits(Rung rung, const Workload& workload) {
  const auto all = [&](auto test) {
    return std::ranges::all_of(workload.matrices, [&](const Weight* matrix) { return test(matrix->tensor.type); });
  };
  const bool quantized = all([](WeightType type) { return traits(type).quantized(); });
  // Matrices are left in F32 where precision matters, as it does to a router.
  if (rung == Rung::cooperative_matrix) return !all([](WeightType type) { return type == WeightType::f32; });
  if (rung == Rung::cooperative_int8) return quantized && all(has_one_scale_in_a_group);
  return rung != Rung::integer_dot || quantized;
}

// Of the rungs that multiply in fp32, a plainer one is never faster.
std::vector<Rung> suitable_rungs(Kernel kernel, const Workload& workload, const Choices& choices) {
  std::vector<Rung> rungs;
  for (const Rung rung : choices.rungs(kernel)) {
    if (suits(rung, workload)) rungs.push_back(rung);
    if (shader_of(kernel, rung).variant.precision == Precision::fp32) break;
  }
  return rungs;
}

std::vector<Method> matvec_methods(const Workload& workload, const Choices& choices) {
  const std::uint32_t tokens = workload.form == Workload::Form::experts ? 1 : std::bit_ceil(workload.tokens);
  std::vector<Method> methods;
  for (const Rung rung : suitable_rungs(Kernel::matvec, workload, choices)) {
    // Floats are bound by arithmetic from 8 tokens on, so taking more together would only cost registers.
    const std::uint32_t together = std::min(tokens, rung == Rung::integer_dot ? most_matvec_tokens : 8);
    methods.push_back({Kernel::matvec, rung, together});
  }
  if (tokens == 1 && !methods.empty()) {
    methods.push_back(methods.front());
    methods.back().usual_bands = false;
  }
  return methods;
}

bool fits(const Method& method, const ShaderLimits& limits) {
  if (method.rung == Rung::plain) return method.tokens <= 64;
  if (method.rung == Rung::integer_dot) return true;
  if (method.rung == Rung::cooperative_matrix && fp16_tile_bytes(method.tokens) > limits.shared_bytes) return false;
  return row_subgroups(matrix_shape(method.rung, limits), method.tokens, limits).has_value();
}

// A wider tile unpacks each weight for more tokens, and leaves fewer workgroups to fill the GPU with.
std::vector<Method> matmul_methods(const Workload& workload, const ShaderLimits& limits, const Choices& choices) {
  const std::uint32_t widest = workload.tokens <= 32 ? 32 : workload.tokens <= 128 ? 64 : 128;
  const std::vector<std::uint32_t> tiles =
      workload.tile_choices != 0 ? std::vector{workload.tile_choices} : std::vector{widest, widest / 2};
  std::vector<Method> methods;
  for (const Rung rung : suitable_rungs(Kernel::matmul, workload, choices)) {
    // Where something else serves, fp32 has at most half its speed.
    if (rung == Rung::plain && !methods.empty()) break;
    const bool is_best_rung = methods.empty();
    for (const std::uint32_t tile : tiles) {
      const Method method{Kernel::matmul, rung, tile};
      if (!fits(method, limits)) continue;
      methods.push_back(method);
      if (!is_best_rung) break;
    }
  }
  return methods;
}

std::string name_of(const Workload& workload) {
  constexpr std::array forms = {"sum", "gated", "experts", "adapter"};
  std::string name = forms.at(static_cast<std::size_t>(workload.form));
  for (const Weight* matrix : workload.matrices)
    name += fmt::format(" {} {}x{}", traits(matrix->tensor.type).name, matrix->columns(), matrix->rows());
  return fmt::format("{} {}", name, std::bit_ceil(workload.tokens));
}

std::string name_of(const Method& method) {
  const Variant& variant = shader_of(method.kernel, method.rung).variant;
  return fmt::format("{}.{} {}{}", variant.kernel, variant.rung, method.tokens,
                     method.usual_bands ? "" : " in 8 bands");
}

}  // namespace

const MatrixShape& matrix_shape(Rung rung, const ShaderLimits& limits) {
  return (rung == Rung::cooperative_matrix ? limits.multipliers.f16_matrices : limits.multipliers.int8_matrices)
      .value();
}

// Two fragments of rows each, where that leaves every subgroup a fragment of tokens.
std::optional<std::uint32_t> row_subgroups(const MatrixShape& shape, std::uint32_t tile_tokens,
                                           const ShaderLimits& limits) {
  const std::uint32_t subgroups = tile_threads / limits.subgroup_size.value();
  const std::uint32_t count =
      std::max(std::min(tile_rows / (2 * shape.m), subgroups), subgroups * shape.n / tile_tokens);
  if (count * shape.m > tile_rows) return std::nullopt;
  return count;
}

Method choose_method(const Workload& workload, const ShaderLimits& limits, Choices& choices) {
  const bool routed = workload.form == Workload::Form::experts;
  const bool tiled = routed ? workload.tile_choices != 0 : workload.tokens > most_matvec_tokens;
  std::vector<Method> methods = tiled ? matmul_methods(workload, limits, choices) : matvec_methods(workload, choices);
  if (methods.empty()) throw Error("every variant of a kernel is excluded on this GPU", "choose another device");
  // One column of tiles leaves much of a large GPU idle.
  if (tiled && !routed && workload.tokens <= 2 * most_matvec_tokens) {
    const std::vector<Method> untiled = matvec_methods(workload, choices);
    if (!untiled.empty()) methods.push_back(untiled.front());
  }
  std::vector<std::string> names(methods.size());
  std::ranges::transform(methods, names.begin(), [](const Method& method) { return name_of(method); });
  return methods[choices.pick(name_of(workload), std::move(names))];
}

// That shader reads the matrices again for each token, so its lead shrinks with every one.
std::optional<Rung> choose_adapter_rung(const Workload& workload, Choices& choices) {
  constexpr std::uint32_t most_tokens_untuned = 4;
  const std::vector<Rung> rungs = suitable_rungs(Kernel::adapter, workload, choices);
  std::vector<std::optional<Rung>> candidates(rungs.begin(), rungs.end());
  candidates.emplace(workload.tokens <= most_tokens_untuned ? candidates.end() : candidates.begin());
  std::vector<std::string> names(candidates.size());
  std::ranges::transform(candidates, names.begin(), [](const std::optional<Rung>& rung) {
    return rung ? fmt::format("adapter.{}", shader_of(Kernel::adapter, *rung).variant.rung) : "in steps";
  });
  return candidates[choices.pick(name_of(workload), std::move(names))];
}

}  // namespace candor::gpu
