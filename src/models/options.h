#pragma once

#include <optional>

#include "plan/cache_type.h"
#include "plan/ops.h"

namespace candor {

// What the user decides about a model's plan.
struct ModelOptions {
  CacheType key_type = CacheType::f16;
  CacheType value_type = CacheType::f16;
  bool embeddings = false;         // In place of logits.
  std::optional<Pooling> pooling;  // Of the embeddings, in place of the file's.
};

}  // namespace candor
