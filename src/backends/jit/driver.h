#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "backends/jit/code_cache.h"
#include "backends/jit/translate/translate.h"
#include "base/error.h"
#include "gpu/limits.h"

namespace candor::jit {

// An object of the API, which is released with its last copy. The driver outlives it.
using Handle = std::shared_ptr<void>;

struct Launch {
  void* kernel = nullptr;
  std::vector<void*> buffers;  // The parameters: see Signature.
  std::vector<std::uint32_t> words;
  std::uint32_t threads = 0, width = 0, height = 0;
};

// An open device with one queue, which does what it is given in order and keeps no caller waiting.
class Driver {
 public:
  virtual ~Driver() = default;

  // The kernel. This is called on several threads at once.
  virtual Handle build(const Translation& translation, const CodeCache& cache) = 0;

  virtual Handle allocate(std::uint64_t bytes) = 0;
  // It points to the memory.
  virtual Handle allocate_on_host(std::uint64_t bytes) = 0;

  virtual void write(void* buffer, std::uint64_t offset, std::span<const std::byte> bytes) = 0;
  virtual void read(void* buffer, std::uint64_t offset, std::span<std::byte> bytes) = 0;
  virtual void fill(void* buffer, std::uint64_t words, std::uint32_t word) = 0;
  virtual void launch(Launch& launch) = 0;
  // An event that happens once all that is in the queue has been done. It also sets that work going.
  virtual Handle mark() = 0;
  // Ends a submission, where the API leaves that to its caller.
  virtual void flush() {}
  // Whether the events that follow are to have times, where that is not free.
  virtual void use_clock(bool /*wanted*/) {}

  // Throws DeviceFault if the work failed.
  virtual void wait_for(void* event) = 0;
  virtual std::optional<std::chrono::duration<double>> time_between(void* earlier, void* later) = 0;
  // Waits for everything, whatever comes of it.
  virtual void drain() noexcept = 0;
};

// What an API says of a device before it is opened.
struct Card {
  DeviceInfo info;  // Its `compiler` names all that compiled code depends on beside the translation.
  gpu::Abilities abilities;
  Target target;
  std::function<std::unique_ptr<Driver>()> open;
  std::function<void()> try_compiler = [] {};  // Throws if it cannot compile for this chip.
  std::optional<int> number;                   // The runtime's own, so that a card that is left out renames no other.
};

// Throws unless the kernels' workgroups fit.
void expect_usable(const gpu::ShaderLimits& limits);

// The failure of a compiler, with as much of its log as a person would read.
Error compile_error(std::string_view compiler, std::string_view log);

}  // namespace candor::jit
