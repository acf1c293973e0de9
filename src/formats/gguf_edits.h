#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>

#include "formats/gguf.h"

// Changes to a parsed file's description, which leave its bytes alone. A tensor's `part` is what follows "blk.N."
// in its name, or the whole name outside the blocks.
namespace candor {

const Tensor* find_tensor(const Gguf& file, std::string_view part);

// In every block. A name that is taken already is an error.
void rename_tensors(Gguf& file, std::string_view part, std::string_view new_part);

// Makes two tensors of each that has this name: the even and the odd entries along `axis`, which is 0 or 1.
// Rows (axis 1) stay where they are. The numbers within a row are copied, so axis 0 is for biases.
void unzip_tensors(Gguf& file, std::string_view part, std::size_t axis, std::string_view even, std::string_view odd);

struct TensorTally {
  std::size_t tensors = 0;
  std::uint64_t bytes = 0;
};
TensorTally remove_tensors(Gguf& file, std::initializer_list<std::string_view> prefixes);

// Of every key that starts with `prefix`. Where both names exist, the new one keeps its value.
void rename_keys(Metadata& metadata, std::string_view prefix, std::string_view new_prefix);

// Keeps the first `size` entries of a list, if the key exists.
void shorten_list(Metadata& metadata, std::string_view key, std::size_t size);

}  // namespace candor
