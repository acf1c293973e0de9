#pragma once

#include "base/library.h"

namespace candor::test {

// On a Zen processor lavapipe keeps a list of caches in a global, which would look leaked once it is unloaded.
inline void keep_lavapipe_loaded() {
  for (const std::string& path : Library::loaded_paths()) {
    if (path.ends_with("libvulkan_lvp.so")) Library::open(path);
  }
}

}  // namespace candor::test
