#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "quant/tensor.h"

namespace candor {

inline constexpr std::string_view safetensors_single_name = "model.safetensors";
inline constexpr std::string_view safetensors_index_name = "model.safetensors.index.json";

// Parses one safetensors file of F32, F16 and BF16 tensors. They come in file order and point into `file`, which they
// are known to fill exactly. Shapes are innermost first, the reverse of the file's.
std::vector<Tensor> parse_safetensors(std::span<const std::byte> file);

// The weights of a Hugging Face folder, memory-mapped: its single file, or else the shards that its index names.
// Errors name the file.
class SafetensorsModel {
 public:
  explicit SafetensorsModel(const std::filesystem::path& folder);

  std::span<const Tensor> tensors() const { return tensors_; }

  // Takes bytes that have been read out of this process's resident memory.
  void release(std::span<const std::byte> range) const;

 private:
  std::vector<Tensor> open(const std::filesystem::path& path);
  void open_shards(const std::filesystem::path& folder);

  std::vector<MappedFile> files_;
  std::vector<Tensor> tensors_;
};

}  // namespace candor
