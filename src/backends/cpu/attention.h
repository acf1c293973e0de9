#pragma once

#include <cstdint>

#include "backends/cpu/workers.h"
#include "device/step.h"
#include "plan/plan.h"

// The two ops that touch the KV cache.
namespace candor::cpu {

// One layer's cache: [kv head][page], each page as kernels.h describes.
struct PagedCache {
  static std::size_t page_halves(const KvCache& shape) {
    return page_tokens * (shape.head_width + padded_head_width(shape.head_width));
  }
  std::uint16_t* head(std::size_t kv_head) const { return data + kv_head * pages * page_halves(shape); }

  KvCache shape;
  std::size_t pages;
  std::uint16_t* data;
};

// op::RopeStore, with its vectors at hand.
struct RopeStoreArguments {
  const op::RopeStore& op;
  std::size_t heads;
  const float* frequencies;
  const float* query_scale;
  const float* key_scale;
  const float* in;
  float* out;
};

void rope_store(const Workers& workers, const Step& step, const PagedCache& cache, const RopeStoreArguments& arguments);

std::uint64_t attention_scratch_bytes(const KvCache& shape, unsigned threads);

// See op::Attention.
void attention(const Workers& workers, const Step& step, const PagedCache& cache, std::size_t heads, float scale,
               const float* in, float* out);

}  // namespace candor::cpu
