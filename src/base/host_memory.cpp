#include "base/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace candor {

HostMemory::HostMemory(std::size_t bytes, Pages pages) {
  constexpr std::size_t huge_page_bytes = 2 * MiB;
  // Room to align; the slack is never touched. A size whose sum wraps around is left for mmap to refuse.
  std::size_t mapped_bytes = std::max(bytes, bytes + huge_page_bytes);
  void* address = mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    throw Error(
        fmt::format("cannot allocate {} of memory: {}", format_bytes(bytes), std::generic_category().message(errno)),
        "close other programs, or choose a smaller model or context (-c)");
  }
  mapping_ = {static_cast<std::byte*>(address), mapped_bytes};
  data_ = static_cast<std::byte*>(std::align(huge_page_bytes, bytes, address, mapped_bytes));
  madvise(data_, bytes, pages == Pages::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
}

HostMemory::HostMemory(HostMemory&& other) noexcept
    : mapping_(std::exchange(other.mapping_, {})), data_(std::exchange(other.data_, nullptr)) {}

HostMemory& HostMemory::operator=(HostMemory&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(data_, other.data_);
  return *this;
}

HostMemory::~HostMemory() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

}  // namespace candor
