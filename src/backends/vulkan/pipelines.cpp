#include "backends/vulkan/pipelines.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/environment.h"
#include "base/log.h"
#include "base/units.h"

namespace candor::vulkan {
namespace {

// A cache keeps the shaders of earlier releases too. Past this size it starts afresh.
constexpr std::uint64_t max_cache_bytes = 64 * MiB;

}  // namespace

std::filesystem::path pipeline_cache_file(const Gpu& gpu) {
  return environment::cache_folder() / "vulkan" /
         fmt::format("{:04x}-{:04x}-{:02x}", gpu.properties.vendorID, gpu.properties.deviceID,
                     fmt::join(gpu.properties.pipelineCacheUUID, ""));
}

Pipelines::Pipelines(const Context& context, std::filesystem::path cache_file, VkPipelineCreateFlags flags)
    : context_(context), cache_file_(std::move(cache_file)), flags_(flags) {
  const std::string data = gpu::read_compiled(cache_file_, max_cache_bytes).value_or("");
  saved_bytes_ = data.size();
  cache_ = create(context.device(), vkCreatePipelineCache, vkDestroyPipelineCache,
                  {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                   .initialDataSize = data.size(),
                   .pInitialData = data.data()},
                  "create a pipeline cache");
}

VkPipeline Pipelines::get(const gpu::Specialization& specialization) {
  return **static_cast<Owned<VkPipeline>*>(programs_.get(specialization));
}

Owned<VkPipeline> Pipelines::compile(const gpu::Specialization& specialization) const {
  const gpu::Shader& shader = shader_of(specialization);
  const std::string action = fmt::format("compile the shader {}.{}", shader.variant.kernel, shader.variant.rung);
  const Gpu& gpu = context_.gpu();
  const std::uint32_t subgroup_size = shader.needs_subgroups() ? gpu.shaders.subgroup_size.value() : 1;

  std::vector<std::uint32_t> constants = {subgroup_size};
  constants.insert(constants.end(), specialization.constants.begin(), specialization.constants.end());
  std::vector<VkSpecializationMapEntry> entries(constants.size());
  for (std::uint32_t id = 0; id < constants.size(); ++id) entries[id] = {id, 4 * id, 4};
  const VkSpecializationInfo values{.mapEntryCount = static_cast<std::uint32_t>(entries.size()),
                                    .pMapEntries = entries.data(),
                                    .dataSize = 4 * constants.size(),
                                    .pData = constants.data()};

  const Owned<VkShaderModule> module = create(context_.device(), vkCreateShaderModule, vkDestroyShaderModule,
                                              {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                               .codeSize = shader.spirv.size_bytes(),
                                               .pCode = shader.spirv.data()},
                                              action);
  const VkPipelineShaderStageRequiredSubgroupSizeCreateInfoEXT pinned{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO_EXT,
      .requiredSubgroupSize = subgroup_size};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags = flags_ | VK_PIPELINE_CREATE_DISPATCH_BASE_BIT,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .pNext = shader.needs_subgroups() && gpu.chooses_subgroup_size ? &pinned : nullptr,
                .flags = shader.needs_subgroups()
                             ? VkFlags{VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT_EXT}
                             : 0,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = *module,
                .pName = "main",
                .pSpecializationInfo = &values},
      .layout = context_.pipeline_layout()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  check(vkCreateComputePipelines(context_.device(), *cache_, 1, &info, nullptr, &pipeline), action);
  return {context_.device(), pipeline, vkDestroyPipeline};
}

void Pipelines::save_cache() {
  try {
    std::size_t bytes = 0;
    check(vkGetPipelineCacheData(context_.device(), *cache_, &bytes, nullptr), "export its shaders");
    if (cache_file_.empty() || bytes == saved_bytes_) return;
    saved_bytes_ = bytes;
    std::string data(bytes, '\0');
    check(vkGetPipelineCacheData(context_.device(), *cache_, &bytes, data.data()), "export its shaders");
    data.resize(bytes);
    gpu::write_compiled(cache_file_, data);
  } catch (const Error& error) {
    log::notice(error.about("the shaders will be compiled again next time").what());
  }
}

}  // namespace candor::vulkan
