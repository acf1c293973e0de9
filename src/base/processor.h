#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

// What this process may use of the machine. `root` stands for "/" when Linux reads /proc and /sys.
namespace candor {

std::string processor_name();

// Those that both the processor and the operating system support.
struct InstructionSets {
  bool avx2 = false;  // With FMA and F16C.
  bool avx_vnni = false;
  bool avx512 = false;  // With BW, DQ and VL.
  bool avx512_vnni = false;
  bool neon_dot_product = false;
};

InstructionSets instruction_sets();

bool processor_is_zen5();

// A text that differs between builds of this program.
std::string program_stamp();

// One thread for each physical core in the affinity mask, within the cgroup's CPU quota. Apple's efficiency cores
// are left out.
unsigned usable_cores(const std::filesystem::path& root = "/");

// Nothing if it cannot be read.
std::optional<std::uint64_t> total_memory_bytes(const std::filesystem::path& root = "/");

// Memory that can be taken without swapping, within the cgroup's limit; nothing if that cannot be read.
std::optional<std::uint64_t> available_memory_bytes(const std::filesystem::path& root = "/");

}  // namespace candor
