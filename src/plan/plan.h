#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "plan/ops.h"
#include "quant/tensor.h"

namespace candor {

// How many rows a value has in a step: one for each token, or one for each token whose result was asked for.
enum class Rows { all, output };

struct ValueShape {
  Rows rows = Rows::all;
  std::uint32_t width = 0;
};

enum class WeightUse {
  vector,  // One row, always F32.
  table,   // Rows are only looked up.
  matrix,  // Multiplied, and perhaps looked up too (tied embeddings).
};

struct Weight {
  Tensor tensor;
  WeightUse use = WeightUse::vector;
  std::shared_ptr<const std::vector<float>> owned;  // The tensor's bytes, when they are not the file's.

  std::uint32_t rows() const { return static_cast<std::uint32_t>(tensor.rows()); }
  std::uint32_t columns() const { return static_cast<std::uint32_t>(tensor.columns()); }
};

// The state of one attention layer: keys and values, in pages.
struct KvCache {
  static constexpr std::uint32_t max_head_width = 512;

  std::uint32_t kv_heads = 0;
  std::uint32_t head_width = 0;  // Even.
};

// A vector indexed by one kind of id.
template <class Id, class Item>
struct IdVector : std::vector<Item> {
  using std::vector<Item>::vector;
  const Item& operator[](Id id) const { return this->at(static_cast<std::size_t>(id)); }
  Item& operator[](Id id) { return this->at(static_cast<std::size_t>(id)); }
  Id add(Item item) {
    this->push_back(std::move(item));
    return static_cast<Id>(this->size() - 1);
  }
};

// A forward pass as a flat list of ops, each value written once. It borrows the bytes of the model's tensors.
struct Plan {
  IdVector<ValueId, ValueShape> values;
  IdVector<WeightId, Weight> weights;
  IdVector<CacheId, KvCache> caches;
  std::vector<Op> ops;
  // The first op of each layer. Ops before the first layer belong to it, and ops after the last to the last.
  std::vector<std::size_t> layer_starts;
  std::vector<ValueId> inputs;  // Values that the caller supplies. A whole model has none.
  std::vector<ValueId> outputs;
};

}  // namespace candor
