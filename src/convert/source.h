#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "convert/recipe.h"
#include "formats/safetensors.h"
#include "quant/tensor.h"

namespace candor::conversion {

// A tensor on its way to the output, under its name and in its shape there, but still in the input's type.
struct Source {
  Tensor tensor;  // Without data.
  // Fills `encoded` with whole blocks, from weight number `first` on. Several threads call it at once.
  std::function<void(std::uint64_t first, std::span<std::byte> encoded)> read;
  std::vector<std::span<const std::byte>> inputs;  // All that `read` touches.
  float (*adjust)(float) = nullptr;
};

// One that passes `tensor` on as it is.
Source whole(Tensor tensor);

// Every rule must find its tensors and every tensor its rule: one that was left over would be a part of the model lost.
// The result refers to both arguments. Omissions add their notices to the recipe.
std::vector<Source> find_sources(Recipe& recipe, std::span<const StoredTensor> stored);

}  // namespace candor::conversion
