#include "base/host_memory.h"

#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace candor {

HostMemory::HostMemory(std::size_t bytes, Pages pages) {
  if (allocate(bytes, pages)) return;
  throw Error(fmt::format("cannot allocate {} of memory", format_bytes(bytes)),
              "close other programs, or choose a smaller model or context (-c)");
}

HostMemory::HostMemory(HostMemory&& other) noexcept
    : mapping_(std::exchange(other.mapping_, {})), data_(std::exchange(other.data_, nullptr)) {}

HostMemory& HostMemory::operator=(HostMemory&& other) noexcept {
  std::swap(mapping_, other.mapping_);
  std::swap(data_, other.data_);
  return *this;
}

}  // namespace candor
