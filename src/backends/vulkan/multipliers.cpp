#include "backends/vulkan/multipliers.h"

#include <algorithm>
#include <array>

#include "backends/vulkan/gpu.h"

namespace candor::vulkan {
namespace {

constexpr const char* dot_extension = VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME;
constexpr std::array matrix_extensions = {"VK_KHR_cooperative_matrix", VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME,
                                          VK_KHR_VULKAN_MEMORY_MODEL_EXTENSION_NAME};

// VkCooperativeMatrixPropertiesKHR and its enumerations, from the Vulkan specification.
enum class Component : std::uint32_t { f16 = 0, f32 = 1, int8 = 3, int32 = 5 };
constexpr std::uint32_t subgroup_scope = 3;
struct MatrixProperties {
  VkStructureType type = static_cast<VkStructureType>(1000506001);
  void* next = nullptr;
  MatrixShape shape;
  Component a{}, b{}, c{}, result{};
  VkBool32 saturates = VK_FALSE;
  std::uint32_t scope = 0;
};

std::vector<MatrixProperties> list_matrices(const Gpu& gpu) {
  using List = VkResult (*)(VkPhysicalDevice, std::uint32_t*, MatrixProperties*);
  const auto list = reinterpret_cast<List>(
      vkGetInstanceProcAddr(gpu.instance.get(), "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"));
  if (list == nullptr) return {};
  return enumerate<MatrixProperties>([&](auto... out) { check(list(gpu.handle, out...), "list its matrix sizes"); });
}

// The largest that divides the kernels' tiles.
std::optional<MatrixShape> best_shape(const std::vector<MatrixProperties>& all, Component in, Component sum) {
  const auto fits = [](std::uint32_t size) { return size == 8 || size == 16; };
  const auto volume = [](const MatrixShape& shape) { return shape.m * shape.n * shape.k; };
  std::optional<MatrixShape> best;
  for (const MatrixProperties& some : all) {
    if (some.a == in && some.b == in && some.c == sum && some.result == sum && some.saturates == VK_FALSE &&
        some.scope == subgroup_scope && fits(some.shape.m) && fits(some.shape.n) &&
        (fits(some.shape.k) || some.shape.k == 32) && (!best || volume(some.shape) > volume(*best))) {
      best = some.shape;
    }
  }
  return best;
}

bool has_fast_dot(const Gpu& gpu) {
  return query<VkPhysicalDeviceShaderIntegerDotProductProperties>(
             gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_PROPERTIES)
             .integerDotProduct4x8BitPackedSignedAccelerated == VK_TRUE;
}

// Vulkan lets fma() round twice, as drivers do where that is faster. From RDNA 2 on, a Radeon has no instruction that
// would. Those chips are told by their two SIMDs of 16 waves: RDNA 1 has 20 waves, and GCN four SIMDs.
bool is_rdna2_or_later(const Gpu& gpu) {
  const auto core = query<VkPhysicalDeviceShaderCorePropertiesAMD>(
      gpu.handle, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_AMD);
  return core.simdPerComputeUnit == 2 && core.wavefrontsPerSimd == 16;
}

}  // namespace

void* MultiplierFeatures::chain(const Multipliers& wanted, void* next) {
  const auto link = [&](auto& features) { features.pNext = std::exchange(next, &features); };
  if (wanted.integer_dot) {
    dot_ = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES,
            .shaderIntegerDotProduct = VK_TRUE};
    link(dot_);
  }
  if (wanted.f16_matrices || wanted.int8_matrices) {
    narrow_types_ = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES,
                     .shaderFloat16 = VK_TRUE,
                     .shaderInt8 = VK_TRUE};
    // Matrices need the memory model. With that on, the atomics of other shaders need its device scope.
    memory_model_ = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_MEMORY_MODEL_FEATURES,
                     .vulkanMemoryModel = VK_TRUE,
                     .vulkanMemoryModelDeviceScope = VK_TRUE};
    link(narrow_types_);
    link(memory_model_);
    link(matrices_);
  }
  return next;
}

void find_multipliers(Gpu& gpu, Emulated emulated) {
  const auto listed = enumerate<VkExtensionProperties>(
      [&](auto... out) { vkEnumerateDeviceExtensionProperties(gpu.handle, nullptr, out...); });
  const auto is_listed = [&](std::string_view name) {
    return std::ranges::any_of(listed, [&](const VkExtensionProperties& some) { return name == some.extensionName; });
  };
  // A driver may be asked only for the features of extensions that it lists.
  const bool any = emulated == Emulated::used;
  Multipliers asked{.integer_dot = is_listed(dot_extension) && (any || has_fast_dot(gpu))};
  if (std::ranges::all_of(matrix_extensions, is_listed) &&
      (any || gpu.properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU))
    asked.f16_matrices.emplace();
  MultiplierFeatures has;
  VkPhysicalDeviceFeatures2 features{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                     .pNext = has.chain(asked, nullptr)};
  vkGetPhysicalDeviceFeatures2(gpu.handle, &features);

  Multipliers& found = gpu.shaders.multipliers;
  found.integer_dot = has.dot_.shaderIntegerDotProduct == VK_TRUE;
  found.fused_multiply_add = is_listed(VK_AMD_SHADER_CORE_PROPERTIES_EXTENSION_NAME) && is_rdna2_or_later(gpu);
  if (asked.f16_matrices && has.matrices_.matrices == VK_TRUE && has.memory_model_.vulkanMemoryModel == VK_TRUE &&
      has.memory_model_.vulkanMemoryModelDeviceScope == VK_TRUE && has.narrow_types_.shaderFloat16 == VK_TRUE &&
      has.narrow_types_.shaderInt8 == VK_TRUE) {
    const std::vector<MatrixProperties> all = list_matrices(gpu);
    found.f16_matrices = best_shape(all, Component::f16, Component::f32);
    found.int8_matrices = best_shape(all, Component::int8, Component::int32);
  }
  if (found.integer_dot) gpu.extensions.push_back(dot_extension);
  if (found.f16_matrices || found.int8_matrices)
    gpu.extensions.insert(gpu.extensions.end(), matrix_extensions.begin(), matrix_extensions.end());
}

}  // namespace candor::vulkan
