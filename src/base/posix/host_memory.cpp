#include "base/host_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <memory>

#include "base/units.h"

namespace candor {

bool HostMemory::allocate(std::size_t bytes, [[maybe_unused]] Pages pages) {
  constexpr std::size_t huge_page_bytes = 2 * MiB;
  // Room to align; the slack is never touched. A size whose sum wraps around is left for mmap to refuse.
  std::size_t mapped_bytes = std::max(bytes, bytes + huge_page_bytes);
  void* address = mmap(nullptr, mapped_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) return false;
  mapping_ = {static_cast<std::byte*>(address), mapped_bytes};
  data_ = static_cast<std::byte*>(std::align(huge_page_bytes, bytes, address, mapped_bytes));
#ifdef MADV_HUGEPAGE
  madvise(data_, bytes, pages == Pages::huge ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
#endif
  return true;
}

HostMemory::~HostMemory() {
  if (!mapping_.empty()) munmap(mapping_.data(), mapping_.size());
}

}  // namespace candor
