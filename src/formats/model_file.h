#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"
#include "formats/gguf.h"

namespace candor {

// The names of all parts if `name` is one of a set, as in "model-00002-of-00003.gguf"; otherwise just `name`.
std::vector<std::string> shard_names(const std::string& name);

// A GGUF model on disk, in one file or in shards, memory-mapped. Errors name the file. One from Ollama's registry is
// seen in the usual layout (see ollama.h).
class ModelFile {
 public:
  // `path` may be any of the shards.
  explicit ModelFile(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }
  const Metadata& metadata() const { return gguf_.metadata; }
  std::span<const Tensor> tensors() const { return gguf_.tensors; }
  std::uint64_t file_bytes() const;
  std::uint64_t tensor_bytes() const;
  std::uint64_t parameters() const;

  // A notice, if the file has parts that tensors() omits. For whoever runs, rewrites or describes the weights.
  void announce_left_out() const;

  // Takes bytes that have been copied elsewhere out of this process's resident memory.
  void release(std::span<const std::byte> range) const;

 private:
  Gguf open_shard(const std::filesystem::path& path);
  void open_other_shards(std::uint32_t count);

  std::filesystem::path path_;
  std::vector<MappedFile> shards_;
  Gguf gguf_;
  std::vector<std::string> left_out_;
};

}  // namespace candor
