#pragma once

#include "models/config.h"
#include "models/rope.h"
#include "plan/builder.h"

// The parts that architectures share. Each takes and gives [rows, width] unless it says otherwise.
namespace candor::models {

struct AttentionOptions {
  Rope rope;
  bool head_norm = false;  // An RMS norm on each query and key head.
};

// Grouped-query causal self-attention, with a KV cache of its own.
Value attention(const Scope& layer, const Config& c, Value x, const AttentionOptions& options);

Value gated_ffn(const Scope& layer, const Config& c, Value x, Activation activation);

// [rows, vocabulary], through the embedding table if the model has no output matrix.
Value logits(const Scope& model, const Config& c, Value x);

}  // namespace candor::models
