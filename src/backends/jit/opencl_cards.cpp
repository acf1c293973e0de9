#include "backends/jit/opencl_cards.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/jit/opencl_driver.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/strings.h"
#include "base/units.h"

// After CL/cl.h has been told which version is wanted.
#include <CL/cl_ext.h>
#include <fmt/ranges.h>

namespace candor::jit {
namespace {

// For code, queues and rounding. An allowance, not a measurement.
constexpr std::uint64_t reserve_bytes = 256 * MiB;

// Empty if the call fails, as it does when there is nothing to list.
template <class Item, class Call, class... Subjects>
std::vector<Item> enumerate(Call call, Subjects... subjects) {
  cl_uint count = 0;
  if (call(subjects..., 0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<Item> items(count);
  check_opencl(call(subjects..., count, items.data(), nullptr), "list its devices");
  return items;
}

class Describer {
 public:
  Describer(const OpenclApi& api, cl_device_id device) : cl_(api), device_(device) {}

  std::string text(cl_device_info what) const {
    return std::string(trim(opencl_text(cl_.clGetDeviceInfo, device_, what)));
  }

  Card describe(const std::string& platform) const {
    const std::string language = text(CL_DEVICE_OPENCL_C_VERSION);
    if (language.starts_with("OpenCL C 1.0") || language.starts_with("OpenCL C 1.1"))
      throw Error(fmt::format("it has {}, and the kernels need 1.2", language));
    if (get<cl_bool>(CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) throw Error("it has no compiler");
    // A processor offers far more of both than the kernels were shaped for.
    const gpu::ShaderLimits limits{
        .threads =
            static_cast<std::uint32_t>(std::min<std::size_t>(get<std::size_t>(CL_DEVICE_MAX_WORK_GROUP_SIZE), 1024)),
        .shared_bytes =
            static_cast<std::uint32_t>(std::min<cl_ulong>(get<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE), 64 * KiB)),
        .compute_units = get<cl_uint>(CL_DEVICE_MAX_COMPUTE_UNITS)};
    expect_usable(limits);

    DeviceInfo info{.kind = kind(),
                    .name = text(CL_DEVICE_NAME),
                    .detail = fmt::format("{} {}", platform, text(CL_DRIVER_VERSION)),
                    .compiler = text(CL_DEVICE_VERSION) + " " + opencl_compiler_stamp(),
                    .total_bytes = get<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE),
                    .reserve_bytes = reserve_bytes,
                    .max_arena_bytes = get<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE)};
    read_extensions(info);
    // To export a kernel, PoCL compiles a second form of it that never runs, which triples the time.
    const bool keeps_its_code = platform == "Portable Computing Language" && environment::pocl_has_a_cache();
    constexpr std::uint32_t most_workgroups = 1 << 22;  // Their threads can be counted in 32 bits.
    return {info, {limits, {most_workgroups, most_workgroups}}, {}, [api = cl_, device = device_, keeps_its_code] {
              return open_opencl_driver(api, device, keeps_its_code);
            }};
  }

 private:
  template <class Value>
  Value get(cl_device_info what) const {
    Value value{};
    check_opencl(cl_.clGetDeviceInfo(device_, what, sizeof value, &value, nullptr), "describe the device");
    return value;
  }

  DeviceKind kind() const {
    if ((get<cl_device_type>(CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU) == 0) return DeviceKind::software_gpu;
    return get<cl_bool>(CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE ? DeviceKind::integrated_gpu
                                                                  : DeviceKind::discrete_gpu;
  }

  void read_extensions(DeviceInfo& info) const {
    const std::string extensions = text(CL_DEVICE_EXTENSIONS);
    const auto has = [&](std::string_view name) { return std::ranges::count(split(extensions, ' '), name) > 0; };
    const auto set_address = [&](unsigned domain, unsigned bus, unsigned device, unsigned function) {
      info.pci_address = fmt::format("{:04x}:{:02x}:{:02x}.{:x}", domain, bus, device, function);
    };
    if (has("cl_amd_device_attribute_query") && info.kind != DeviceKind::software_gpu) {
      // The last three bytes are the bus, the device and the function.
      const auto topology = get<std::array<cl_uchar, 24>>(CL_DEVICE_TOPOLOGY_AMD);
      set_address(0, topology[21], topology[22], topology[23]);
      info.name = fmt::format("{} ({})", text(CL_DEVICE_BOARD_NAME_AMD), info.name);
      info.free_bytes = KiB * get<std::array<std::size_t, 2>>(CL_DEVICE_GLOBAL_FREE_MEMORY_AMD)[0];
    }
    if (has("cl_khr_pci_bus_info")) {
      const auto pci = get<cl_device_pci_bus_info_khr>(CL_DEVICE_PCI_BUS_INFO_KHR);
      set_address(pci.pci_domain, pci.pci_bus, pci.pci_device, pci.pci_function);
    }
    if (has("cl_khr_device_uuid"))
      info.uuid = fmt::format("{:02x}", fmt::join(get<std::array<cl_uchar, CL_UUID_SIZE_KHR>>(CL_DEVICE_UUID_KHR), ""));
  }

  const OpenclApi& cl_;
  cl_device_id device_;
};

}  // namespace

std::vector<Card> find_opencl_cards(std::vector<std::string>& problems) {
  const std::optional<Library> loader = Library::open("libOpenCL.so.1");
  if (!loader) return {};
  const OpenclApi api(*loader);
  std::vector<Card> cards;
  for (cl_platform_id platform : enumerate<cl_platform_id>(api.clGetPlatformIDs)) {
    const std::string platform_name = opencl_text(api.clGetPlatformInfo, platform, CL_PLATFORM_NAME);
    for (cl_device_id device : enumerate<cl_device_id>(api.clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL)) {
      try {
        Card card = Describer(api, device).describe(platform_name);
        // A card may be on two platforms, such as Mesa's and its maker's.
        const auto is_it = [&](const Card& known) { return known.info.pci_address == card.info.pci_address; };
        if (card.info.pci_address.empty() || std::ranges::none_of(cards, is_it)) cards.push_back(std::move(card));
      } catch (const Error& error) {
        problems.emplace_back(
            error.about(fmt::format("a device of OpenCL's platform {} cannot be used", platform_name)).what());
      }
    }
  }
  std::ranges::stable_partition(cards, [](const Card& card) { return card.info.kind != DeviceKind::software_gpu; });
  return cards;
}

}  // namespace candor::jit
