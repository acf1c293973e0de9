#include "base/host_memory.h"

#include <algorithm>

#include "base/windows/api.h"

namespace candor {

// Huge pages take a privilege that users lack.
bool HostMemory::allocate(std::size_t bytes, Pages /*pages*/) {
  bytes = std::max<std::size_t>(bytes, 1);
  data_ = static_cast<std::byte*>(VirtualAlloc(nullptr, bytes, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE));
  if (data_ != nullptr) mapping_ = {data_, bytes};
  return data_ != nullptr;
}

HostMemory::~HostMemory() {
  if (!mapping_.empty()) VirtualFree(mapping_.data(), 0, MEM_RELEASE);
}

}  // namespace candor
