#include "backends/vulkan/shaders.h"

namespace candor::vulkan {
namespace {

constexpr std::uint32_t activate_plain[] = {
#include "spirv/activate.plain.inc"
};
constexpr std::uint32_t attention_subgroup[] = {
#include "spirv/attention.subgroup.inc"
};
constexpr std::uint32_t attention_plain[] = {
#include "spirv/attention.plain.inc"
};
constexpr std::uint32_t attention_merge_plain[] = {
#include "spirv/attention_merge.plain.inc"
};
constexpr std::uint32_t combine_plain[] = {
#include "spirv/combine.plain.inc"
};
constexpr std::uint32_t convolution_plain[] = {
#include "spirv/convolution.plain.inc"
};
constexpr std::uint32_t delta_scan_plain[] = {
#include "spirv/delta_scan.plain.inc"
};
constexpr std::uint32_t embed_plain[] = {
#include "spirv/embed.plain.inc"
};
constexpr std::uint32_t group_plain[] = {
#include "spirv/group.plain.inc"
};
constexpr std::uint32_t matmul_plain[] = {
#include "spirv/matmul.plain.inc"
};
constexpr std::uint32_t matvec_subgroup[] = {
#include "spirv/matvec.subgroup.inc"
};
constexpr std::uint32_t matvec_plain[] = {
#include "spirv/matvec.plain.inc"
};
constexpr std::uint32_t norm_subgroup[] = {
#include "spirv/norm.subgroup.inc"
};
constexpr std::uint32_t norm_plain[] = {
#include "spirv/norm.plain.inc"
};
constexpr std::uint32_t read_plain[] = {
#include "spirv/read.plain.inc"
};
constexpr std::uint32_t rope_store_subgroup[] = {
#include "spirv/rope_store.subgroup.inc"
};
constexpr std::uint32_t rope_store_plain[] = {
#include "spirv/rope_store.plain.inc"
};
constexpr std::uint32_t route_plain[] = {
#include "spirv/route.plain.inc"
};
constexpr std::uint32_t select_rows_plain[] = {
#include "spirv/select_rows.plain.inc"
};

}  // namespace

std::vector<const Shader*> runnable_shaders(bool has_subgroups) {
  static const std::vector<Shader> all = {
      {Kernel::activate, {"activate", "plain"}, false, activate_plain},
      {Kernel::attention, {"attention", "subgroup"}, true, attention_subgroup},
      {Kernel::attention, {"attention", "plain"}, false, attention_plain},
      {Kernel::attention_merge, {"attention_merge", "plain"}, false, attention_merge_plain},
      {Kernel::combine, {"combine", "plain"}, false, combine_plain},
      {Kernel::convolution, {"convolution", "plain"}, false, convolution_plain},
      {Kernel::delta_scan, {"delta_scan", "plain"}, false, delta_scan_plain},
      {Kernel::embed, {"embed", "plain"}, false, embed_plain},
      {Kernel::group, {"group", "plain"}, false, group_plain},
      {Kernel::matmul, {"matmul", "plain"}, false, matmul_plain},
      {Kernel::matvec, {"matvec", "subgroup"}, true, matvec_subgroup},
      {Kernel::matvec, {"matvec", "plain"}, false, matvec_plain},
      {Kernel::norm, {"norm", "subgroup"}, true, norm_subgroup},
      {Kernel::norm, {"norm", "plain"}, false, norm_plain},
      {Kernel::read, {"read", "plain"}, false, read_plain},
      {Kernel::rope_store, {"rope_store", "subgroup"}, true, rope_store_subgroup},
      {Kernel::rope_store, {"rope_store", "plain"}, false, rope_store_plain},
      {Kernel::route, {"route", "plain"}, false, route_plain},
      {Kernel::select_rows, {"select_rows", "plain"}, false, select_rows_plain},
  };
  std::vector<const Shader*> runnable;
  for (const Shader& shader : all) {
    if (has_subgroups || !shader.needs_subgroups) runnable.push_back(&shader);
  }
  return runnable;
}

}  // namespace candor::vulkan
