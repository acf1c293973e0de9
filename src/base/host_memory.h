#pragma once

#include <cstddef>
#include <span>

namespace candor {

// Zeroed, page-aligned memory straight from the operating system. A page is resident only once it is touched.
class HostMemory {
 public:
  // Huge pages stream faster, but become resident 2 MiB at a time.
  enum class Pages { normal, huge };

  HostMemory(std::size_t bytes, Pages pages);
  HostMemory(HostMemory&& other) noexcept;
  HostMemory& operator=(HostMemory&& other) noexcept;
  ~HostMemory();

  std::byte* data() const { return data_; }

 private:
  // False if the system refuses.
  bool allocate(std::size_t bytes, Pages pages);

  std::span<std::byte> mapping_;
  std::byte* data_ = nullptr;
};

}  // namespace candor
