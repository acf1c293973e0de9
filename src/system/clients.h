#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "system/root.h"

// Who holds the GPUs' memory, from /proc/PID/fdinfo: see the kernel's drm-usage-stats.rst and amdgpu_fdinfo.c.
namespace candor::system {

// What one process holds on one GPU.
struct Holding {
  std::string pci_address;
  std::optional<std::uint64_t> vram_bytes;
  std::optional<std::uint64_t> gtt_bytes;
  std::optional<std::uint64_t> evicted_bytes;  // Asked for in VRAM, but in system memory.
};

// `process` is a folder of /proc. Nothing if it may not be read.
std::optional<std::vector<Holding>> holdings_of(const Root& root, const std::string& process);

struct Client {
  std::uint64_t pid = 0;
  std::string name;
  Holding holding;
};

struct Clients {
  std::vector<Client> list;       // Those with the most VRAM first.
  unsigned hidden_processes = 0;  // Other users', whose files may not be read.
  std::error_code error;          // Why /proc could not be listed.
};

Clients find_clients(const Root& root);

}  // namespace candor::system
