#include "base/processor.h"

#include <mach/mach.h>

#include <algorithm>

#include "base/macos/sysctl.h"

namespace candor {

namespace fs = std::filesystem;

std::string processor_name() { return macos::text("machdep.cpu.brand_string").value_or("unnamed processor"); }

unsigned usable_cores(const fs::path& /*root*/) {
  return macos::number("hw.perflevel0.physicalcpu").value_or(macos::number("hw.physicalcpu").value_or(1));
}

std::optional<std::uint64_t> total_memory_bytes(const fs::path& /*root*/) { return macos::number("hw.memsize"); }

// All but what Activity Monitor calls used: the programs' own pages, wired ones and the compressor's.
std::optional<std::uint64_t> available_memory_bytes(const fs::path& root) {
  static const host_t host = mach_host_self();
  vm_statistics64_data_t pages{};
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  const auto total = total_memory_bytes(root);
  if (!total ||
      host_statistics64(host, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) != KERN_SUCCESS)
    return std::nullopt;
  const std::uint64_t used =
      std::uint64_t{pages.internal_page_count} + pages.wire_count + pages.compressor_page_count - pages.purgeable_count;
  return *total - std::min<std::uint64_t>(*total, used * vm_kernel_page_size);
}

}  // namespace candor
