#include "backends/jit/module_cards.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "backends/jit/installations.h"
#include "backends/jit/module_driver.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/strings.h"
#include "base/units.h"

namespace candor::jit {
namespace {

// For code, queues and rounding, beyond what the context has taken when free memory is read. An allowance, not a
// measurement.
constexpr std::uint64_t reserve_bytes = 256 * MiB;

Error no_device(Api api, const Library& runtime) {
  std::vector<std::string> settings;
  for (const auto& [name, value] : environment::device_filters(api == Api::hip))
    settings.push_back(fmt::format("{} is {}", name, quote(value)));
  return Error(
      fmt::format("{} ({}) finds no GPU", name_of(api), runtime.path()),
      settings.empty() ? "`candor doctor` looks for the cause" : "it may be because " + join(settings, " and "));
}

std::string name_version(const ModuleApi& api, int number) {
  if (api.api == Api::cuda) return fmt::format("CUDA {}.{}", number / 1000, number % 1000 / 10);
  return fmt::format("HIP {}.{}.{}", number / 10'000'000, number / 100'000 % 100, number % 100'000);
}

std::string text_of(const ModuleApi& api, int (*get)(char*, int, int), int device) {
  std::array<char, 257> text{};
  api.check(get(text.data(), text.size() - 1, device), "describe the GPU");
  return text.data();
}

// What is free, and the total. CUDA needs a context to tell, and a card may be too full for one.
std::pair<std::uint64_t, std::optional<std::uint64_t>> read_memory(const ModuleApi& api, int device) {
  void* context = nullptr;
  const int opened = api.retain_context(&context, device);
  if (opened == error_out_of_memory) return {0, std::nullopt};
  api.check(opened, "open the GPU");
  api.use_context(context);
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  const int read = api.memory_info(&free_bytes, &total_bytes);
  api.release_context(device);
  api.check(read, "read the GPU's free memory");
  return {free_bytes, total_bytes};
}

Card describe(const ModuleApi& api, const Library& compiler_library, int device) {
  const bool is_hip = api.api == Api::hip;
  const Attributes& numbers = is_hip ? hip_attributes : cuda_attributes;
  const auto attribute = [&](int number) {
    int value = 0;
    api.check(api.attribute(&value, number, device), "describe the GPU");
    return static_cast<std::uint32_t>(value);
  };
  HipProperties properties{};
  if (is_hip) api.check(api.hip_properties(&properties, device), "describe the GPU");
  const Architecture architecture(
      api.api, is_hip ? std::string(properties.architecture.data())
                      : fmt::format("sm_{}{}", attribute(cuda_capability_major), attribute(cuda_capability_minor)));
  int version = 0;
  api.check(api.version(&version), "tell its version");
  const ModuleCompiler compiler(compiler_library, architecture, version);

  const std::uint32_t wave_size = attribute(numbers.wave_size);
  // On RDNA, HIP counts pairs of compute units.
  const std::uint32_t units = attribute(numbers.processors) * (is_hip && architecture.generation >= 10 ? 2 : 1);
  gpu::ShaderLimits limits{
      attribute(numbers.threads), attribute(numbers.shared_bytes), wave_size, std::max(wave_size, 32U), units,
      architecture.multipliers()};
  if (wave_size != 32) limits.multipliers.f16_matrices = limits.multipliers.int8_matrices = std::nullopt;
  expect_usable(limits);

  const auto [free_bytes, total_bytes] = read_memory(api, device);
  // HIP's is a serial number in letters, and zeros for a card that has none, so it matches no other API's.
  Uuid uuid{};
  if (!is_hip) api.check(api.uuid(&uuid, device), "describe the GPU");
  return {{.kind = attribute(numbers.is_integrated) != 0 ? DeviceKind::integrated_gpu : DeviceKind::discrete_gpu,
           .name = text_of(api, api.device_name, device),
           .detail = fmt::format("{}, {}", name_version(api, version), architecture.name),
           .pci_address = to_lower(text_of(api, api.pci_address, device)),
           .uuid = is_hip ? "" : fmt::format("{:02x}", fmt::join(uuid, "")),
           .compiler = compiler.stamp(),
           .free_bytes = free_bytes,
           .total_bytes = total_bytes,
           .reserve_bytes = reserve_bytes},
          {limits, {attribute(numbers.grid_width), attribute(numbers.grid_height)}},
          {wave_size, architecture.fragments()},
          [=] { return open_module_driver(api, device, compiler); },
          [=] { compiler.compile("KERNEL(64) candor_nothing() {}"); }};
}

}  // namespace

std::vector<Card> find_module_cards(Api which, std::vector<std::string>& problems) {
  const std::optional<Installation> installation = find_installation(which);
  if (!installation) return {};
  const ModuleApi api(which, installation->runtime);
  // Without a GPU, some releases fail to start and others fail to count.
  int count = 0;
  const int started = api.init(0);
  const int counted = api.count_devices(&count);
  if (started == error_no_device || counted == error_no_device || (started == 0 && counted == 0 && count == 0))
    throw no_device(which, installation->runtime);
  api.check(started, "start");
  api.check(counted, "count its GPUs");

  std::vector<Card> cards;
  for (int index = 0; index < count; ++index) {
    try {
      int device = 0;
      api.check(api.get_device(&device, index), "describe the GPU");
      cards.emplace_back(describe(api, installation->compiler, device)).number = index;
    } catch (const Error& error) {
      problems.emplace_back(
          error.about(fmt::format("{}'s GPU number {} cannot be used", name_of(which), index)).what());
    }
  }
  return cards;
}

}  // namespace candor::jit
