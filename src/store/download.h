#pragma once

#include <filesystem>

#include "store/hub.h"

namespace candor::store {

// Whether the file at `path` has the size and the hash of `file`.
bool verify(const std::filesystem::path& path, const HubFile& file, const Observer& observer);

// Carries on the download at `partial` until it is whole, correct and on the disk. After a failure `partial` holds
// what can be resumed; content with the wrong hash is deleted. The caller holds the blob's lock.
void download(Hub& hub, const HubRevision& revision, const HubFile& file, const std::filesystem::path& partial,
              const Observer& observer);

}  // namespace candor::store
