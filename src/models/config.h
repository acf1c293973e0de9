#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "formats/metadata.h"
#include "quant/tensor.h"

namespace candor {

// The sizes of a transformer, from the keys under its architecture's name. Absent optional keys have llama.cpp's
// defaults.
struct Config {
  Config(const Metadata& file_metadata, std::span<const Tensor> tensors);

  // "llama.block_count" for "block_count".
  std::string key(std::string_view name) const;

  const Metadata& metadata;
  std::string architecture;
  std::uint64_t vocabulary = 0;
  std::uint64_t layers = 0;
  std::uint64_t width = 0;
  std::uint64_t ffn_width = 0;
  std::uint64_t heads = 0;
  std::uint32_t kv_heads = 0;
  std::uint32_t head_width = 0;
  std::uint32_t context_ceiling = 0;
  float norm_epsilon = 0;
};

}  // namespace candor
