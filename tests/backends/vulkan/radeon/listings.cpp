// For bench/radeon.py: lowers the hot ops of real models for one Radeon, and prints each pipeline as a line of JSON.
#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>
#include <numeric>
#include <regex>

#include "compiler.h"
#include "gpu/plans/plans.h"

namespace candor::gpu {
namespace {

using vulkan::Gpu;
using vulkan::RadeonCompiler;

struct Case {
  std::string name;
  Plan plan;
  std::vector<std::uint32_t> row_counts;
  std::optional<WeightType> type;  // Of its matrices.
};

// The widths are those of Qwen2.5 7B, Llama 2 7B, gpt-oss, Gemma 4 E4B and Qwen3.5.
std::vector<Case> cases() {
  std::vector<Case> all;
  const auto add = [&](std::string_view form, WeightType type, Plan plan, std::vector<std::uint32_t> row_counts) {
    all.push_back({fmt::format("{} {}", traits(type).name, form), std::move(plan), std::move(row_counts), type});
  };
  using enum WeightType;
  add("down", q4_0, projection(q4_0, 11008, 4096, false), {1, 512});
  add("gated", q4_0, projection(q4_0, 4096, 11008, true), {1, 512});
  add("down", q4_k, projection(q4_k, 18944, 3584, false), {1, 4, 16, 512});
  add("gated", q4_k, projection(q4_k, 3584, 18944, true), {1, 512});
  for (const WeightType type : {q6_k, q8_0}) add("down", type, projection(type, 18944, 3584, false), {1, 512});
  add("experts", mxfp4, experts(mxfp4, 32, 4, 2880, Activation::clamped_silu), {1, 512});
  for (const WeightType type : {q4_0, q4_k, f32}) add("2560x256", type, adapter(type, 2560), {1});
  all.push_back({"F16 cache 7x128", attention(7, 128), {1, 512}});
  all.push_back({"Q8_0 cache 4x256", attention(4, 256, CacheType::q8_0), {1, 512}});
  all.push_back({"delta 128", delta_net(128), {1, 512}});
  return all;
}

// As they lie on the GPU.
double bytes_per_weight(const Plan& plan, const StageLayout& layout) {
  for (std::size_t index = 0; index < plan.weights.size(); ++index) {
    const Slice& slice = layout.weights[WeightId(index)].front();
    const std::uint32_t columns = plan.weights[WeightId(index)].columns();
    if (slice.count > 1) return static_cast<double>(slice.region.bytes) / slice.count / columns;
  }
  return 0;
}

// Where those of Bindings::matrices start and end in the set, in which RADV gives a buffer 16 bytes.
std::array<std::uint32_t, 2> matrix_descriptors() {
  const auto& sizes = Bindings::array_sizes;
  const std::uint32_t first = std::accumulate(sizes.begin(), std::ranges::find(sizes, Bindings::max_parts), 0U);
  return {16 * first, 16 * (first + Bindings::max_parts)};
}

// Helpers such as merges, norms and quantization take a small part of an op's cost.
std::vector<Dispatch> hot(std::vector<Dispatch> dispatches, const Case& item) {
  std::erase_if(dispatches, [&](const Dispatch& dispatch) {
    if (item.type) return dispatch.bindings.matrices.front().bytes == 0;
    const std::string_view kernel = shader_of(dispatch.specialization).variant.kernel;
    return !(kernel.starts_with("attention") || kernel.starts_with("delta")) || kernel.ends_with("merge");
  });
  return dispatches;
}

void list(const std::string& family, const std::regex& wanted, bool every_choice) {
  RadeonCompiler compiler(family, RadeonCompiler::Keep::assembly);
  const Gpu& gpu = compiler.gpu();
  for (const Case& item : cases()) {
    const StageLayout layout = lay_out(item.plan);
    for (const std::uint32_t rows : item.row_counts) {
      std::set<Specialization> seen;
      for_each_choice(gpu.shaders, [&](Choices& choices, const std::string& departure) {
        if (!departure.empty() && !every_choice) return;
        Lowering lowering(item.plan, layout, gpu.shaders, choices);
        for (const Dispatch& dispatch : hot(lowering.dispatches({rows, rows, 1, layout.capacity.pages}), item)) {
          const Specialization& specialization = dispatch.specialization;
          const Variant& variant = shader_of(specialization).variant;
          const std::string label =
              fmt::format("{}.{} {} x{} {}", variant.kernel, variant.rung, item.name, rows, departure);
          if (!seen.insert(specialization).second || !std::regex_search(label, wanted)) continue;
          const nlohmann::json line = {{"label", label},
                                       {"pipeline", name_of(specialization)},
                                       {"driver", gpu.driver},
                                       {"rows", rows},
                                       {"untuned", departure.empty()},
                                       {"type", item.type ? traits(*item.type).name : ""},
                                       {"bytes_per_weight", item.type ? bytes_per_weight(item.plan, layout) : 0},
                                       {"matrix_descriptors", matrix_descriptors()},
                                       {"wave_size", compiler.wave_size(specialization)},
                                       {"statistics", compiler.statistics(specialization)},
                                       {"assembly", compiler.assembly(specialization)}};
          std::cout << line << '\n';
        }
      });
    }
  }
}

}  // namespace
}  // namespace candor::gpu

int main(int count, char** arguments) try {
  if (count != 4) throw std::invalid_argument("usage: radeon_listings FAMILY LABEL_PATTERN untuned|all");
  candor::gpu::list(arguments[1], std::regex(arguments[2], std::regex::icase), arguments[3] == std::string("all"));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
