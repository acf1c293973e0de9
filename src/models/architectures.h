#pragma once

#include "models/blocks.h"

// Each records a forward pass and returns its logits.
namespace candor::models {

Value llama(Builder& b, const Config& c);
Value qwen2(Builder& b, const Config& c);
Value qwen3(Builder& b, const Config& c);

// Llama's stack of layers, for the families that differ only in their attention.
Value llama_stack(Builder& b, const Config& c, const AttentionOptions& options);

}  // namespace candor::models
