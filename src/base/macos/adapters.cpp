#include "base/adapters.h"

#include "base/command_output.h"
#include "base/macos/sysctl.h"
#include "base/units.h"

namespace candor {

// On an Intel Mac a GPU's name, ids and memory are those of the PCI device above its accelerator.
std::optional<std::vector<Adapter>> list_adapters(AdapterDetail /*detail*/) {
  const bool is_apple_silicon = macos::number("hw.optional.arm64") == 1U;
  const CommandOutput registry = command_output(
      {"/usr/sbin/ioreg", "-r", "-l", "-w", "0", "-c", is_apple_silicon ? "IOAccelerator" : "IOPCIDevice"},
      std::chrono::seconds(5), 64 * MiB);
  if (!registry.whole) return std::nullopt;
  return parse_io_registry(registry.text);
}

std::optional<std::string> system_release() {
  const auto version = macos::text("kern.osproductversion");
  return version ? std::optional("macOS " + *version) : std::nullopt;
}

}  // namespace candor
