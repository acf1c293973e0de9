#pragma once

#include <cstdint>
#include <string>

#include "base/units.h"

namespace candor::store {

inline constexpr std::uint64_t max_file_bytes = 1024 * GiB;

struct HubFile {
  std::string path;
  std::uint64_t size_bytes = 0;
  std::string hash;  // The SHA-256 of a file in Git LFS, else Git's SHA-1. It names the blob in the cache.

  bool operator==(const HubFile&) const = default;
};

}  // namespace candor::store
