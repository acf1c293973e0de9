#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "formats/metadata.h"
#include "quant/tensor.h"

namespace candor {

inline constexpr std::uint32_t gguf_default_alignment = 32;

struct Gguf {
  std::uint32_t version = 3;
  Metadata metadata;
  std::vector<Tensor> tensors;  // In file order. Each points into the parsed bytes, or after an edit into `copies`.
  std::vector<std::shared_ptr<const std::vector<std::byte>>> copies;
};

// Parses one GGUF file of version 2 or 3. Every count is checked against a limit and against the bytes that remain
// before anything is allocated, and every tensor is known to lie inside the file.
Gguf parse_gguf(std::span<const std::byte> file);

// Whether the start of a file is enough for parse_gguf() to read its header, or to refuse it.
bool holds_gguf_header(std::span<const std::byte> start);

}  // namespace candor
