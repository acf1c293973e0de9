#include "compiler.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"

namespace candor::vulkan {
namespace {

Gpu pose_as(const std::string& family) {
  setenv("RADV_FORCE_FAMILY", family.c_str(), 1);
  std::vector<std::string> problems;
  for (Gpu& gpu : find_gpus(problems)) {
    if (gpu.driver_id == VK_DRIVER_ID_MESA_RADV) return std::move(gpu);
  }
  throw Error(fmt::format("RADV does not pose as {}", family), "name its manifest in VK_ICD_FILENAMES");
}

VkPipelineCreateFlags capture_flags(RadeonCompiler::Keep keep) {
  const VkFlags assembly = VK_PIPELINE_CREATE_CAPTURE_INTERNAL_REPRESENTATIONS_BIT_KHR;
  return VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR | (keep == RadeonCompiler::Keep::assembly ? assembly : 0);
}

}  // namespace

RadeonCompiler::RadeonCompiler(const std::string& family, Keep keep)
    : gpu_(pose_as(family)),
      features_{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
                .pipelineExecutableInfo = VK_TRUE},
      context_(gpu_, {VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME, &features_}),
      pipelines_(context_, {}, capture_flags(keep)) {}

VkPipelineExecutableInfoKHR RadeonCompiler::executable(const Specialization& specialization) {
  return {.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, .pipeline = pipelines_.get(specialization)};
}

std::map<std::string, std::uint64_t> RadeonCompiler::statistics(const Specialization& specialization) {
  const VkPipelineExecutableInfoKHR info = executable(specialization);
  std::uint32_t count = 64;
  std::vector<VkPipelineExecutableStatisticKHR> list(count, {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR});
  check(vkGetPipelineExecutableStatisticsKHR(context_.device(), &info, &count, list.data()), "give statistics");
  std::map<std::string, std::uint64_t> named;
  for (std::uint32_t i = 0; i < count; ++i) named[list[i].name] = list[i].value.u64;
  return named;
}

std::uint32_t RadeonCompiler::wave_size(const Specialization& specialization) {
  const VkPipelineInfoKHR info{.sType = VK_STRUCTURE_TYPE_PIPELINE_INFO_KHR,
                               .pipeline = pipelines_.get(specialization)};
  std::uint32_t count = 1;
  VkPipelineExecutablePropertiesKHR properties{.sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_PROPERTIES_KHR};
  check(vkGetPipelineExecutablePropertiesKHR(context_.device(), &info, &count, &properties), "describe a pipeline");
  return properties.subgroupSize;
}

std::string RadeonCompiler::assembly(const Specialization& specialization) {
  const VkPipelineExecutableInfoKHR info = executable(specialization);
  std::uint32_t count = 8;
  std::vector<VkPipelineExecutableInternalRepresentationKHR> forms(
      count, {VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INTERNAL_REPRESENTATION_KHR});
  const auto fetch = [&] {
    check(vkGetPipelineExecutableInternalRepresentationsKHR(context_.device(), &info, &count, forms.data()),
          "give assembly");
  };
  fetch();  // The sizes.
  const auto form = std::ranges::find_if(forms, [](const auto& each) { return each.name == std::string("Assembly"); });
  if (form == forms.end()) throw Error("the driver kept no assembly");
  std::string text(form->dataSize, '\0');
  form->pData = text.data();
  fetch();
  return text.substr(0, text.find('\0'));
}

}  // namespace candor::vulkan
