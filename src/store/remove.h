#pragma once

#include <cstdint>
#include <string>

#include "store/catalog.h"
#include "store/observer.h"

namespace candor::store {

// The one model, finished or not, that `text` names. Without a tag, several of one source are an error.
Entry find_removable(const std::string& text);

struct Removal {
  std::uint64_t freed_bytes = 0;
  // Its files that stay in the Hugging Face cache: another program downloaded them, or another model needs them.
  std::uint64_t kept_bytes = 0;
};

Removal remove(const Entry& entry, const Observer& observer = {});

}  // namespace candor::store
