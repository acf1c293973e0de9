#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/adapters.h"
#include "system/root.h"

// The machine's GPUs as the kernel sees them, whether or not a Vulkan driver does. What could not be read is empty.
namespace candor::system {

// `other` is mostly a server's or a virtual machine's display adapter, which cannot compute.
enum class Vendor { amd, nvidia, intel, apple, other };

struct Pool {
  std::optional<std::uint64_t> total_bytes;
  std::optional<std::uint64_t> used_bytes;  // By all processes.
};

// The two halves of an Error.
struct Obstacle {
  std::string cause;
  std::string fix;
};

struct Gpu {
  std::string name;                        // Of its family, as in "Radeon RX 7900 series"; else its vendor and id.
  std::optional<std::string> pci_address;  // "0000:03:00.0", in lower case.
  Vendor vendor = Vendor::other;
  std::uint16_t vendor_id = 0;
  std::optional<std::uint16_t> device_id;
  std::optional<std::string> driver;  // The kernel's: "amdgpu", or "vfio-pci" if it is kept for a virtual machine.
  std::optional<std::string> driver_version;  // On Windows and macOS, where it is not the kernel's.
  std::optional<bool> integrated;
  std::optional<std::string> gfx_target;  // "gfx1100"
  std::optional<unsigned> drm_card;       // The N of /dev/dri/cardN.
  std::optional<unsigned> kfd_node;       // Its place in ROCm's order.

  std::optional<std::string> render_node;  // "/dev/dri/renderD128"
  std::optional<Obstacle> obstacle;        // Why this process cannot open the GPU.

  Pool vram;          // Of an integrated GPU, the carve-out.
  Pool visible_vram;  // The part that the processor can address.
  Pool gtt;           // System memory that the GPU may borrow.

  std::map<std::string, std::string> firmware;  // "mec" is "0x000009f6", and so on; also "vbios".
  std::string folder;                           // In sysfs.

  // "Radeon RX 7900 series at 0000:03:00.0"
  std::string label() const;
};

// In the order of their render nodes, then those without one. Without sysfs, as under WSL2, there may be none.
// On Windows and macOS, `detail` says whether the pools' use is asked for.
std::vector<Gpu> find_gpus(const Root& root = {}, AdapterDetail detail = AdapterDetail::identity);
// Those of sysfs, without any `obstacle`. To look for one opens the GPU, which wakes it.
std::vector<Gpu> find_gpus_unopened(const Root& root);

Gpu to_gpu(const Adapter& adapter);

// Reads the three pools from sysfs again.
void update_memory(const Root& root, Gpu& gpu);

// "6.8.0-45-generic", or the release of Windows or macOS.
std::optional<std::string> kernel_release(const Root& root = {});

bool in_container(const Root& root = {});
bool in_wsl2(const Root& root = {});

// How much of what a process asked to have in a GPU's VRAM is now in system memory. Only amdgpu tells, in recent
// kernels, and only while the process has the GPU open. `process` is a folder of /proc.
std::optional<std::uint64_t> evicted_vram_bytes(std::string_view pci_address, const Root& root = {},
                                                const std::string& process = "self");

}  // namespace candor::system
