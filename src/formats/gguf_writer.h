#pragma once

#include <cstddef>
#include <filesystem>
#include <span>

#include "base/function_ref.h"
#include "formats/metadata.h"
#include "quant/tensor.h"

namespace candor {

using ByteSink = FunctionRef<void(std::span<const std::byte>)>;

// Writes a GGUF file of version 3, atomically. Only the names, types and shapes of `tensors` are read: `produce` is
// called for each in turn and passes its bytes to the sink, in as many pieces as it likes, so a model never has to fit
// in memory.
void write_gguf(const std::filesystem::path& path, const Metadata& metadata, std::span<const Tensor> tensors,
                FunctionRef<void(std::size_t index, ByteSink sink)> produce);

// The same for tensors whose bytes are at hand.
void write_gguf(const std::filesystem::path& path, const Metadata& metadata, std::span<const Tensor> tensors);

}  // namespace candor
