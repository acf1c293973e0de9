#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "plan/plan.h"

// The host's view of a page of the KV cache, which shaders/cache.glsl describes.
namespace candor::gpu {

std::uint64_t cache_page_bytes(const KvCache& cache);

// [page_tokens][key, value][head_width]
std::vector<float> decode_cache_page(const KvCache& cache, std::span<const std::uint32_t> words);

}  // namespace candor::gpu
