#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/error.h"
#include "formats/gguf.h"
#include "formats/safetensors.h"

// What must hold for any bytes at all, shared by the seeded tests and the fuzzers. Each function says whether the
// parser accepted the bytes, and throws std::logic_error if it broke a promise.
namespace candor::test {

inline void require(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(promise);
}

inline void check_size(const Tensor& tensor) {
  require(!tensor.data.empty() && tensor.data.size() == tensor.rows() * tensor.row_bytes(), "bytes match the shape");
  require(tensor.columns() % traits(tensor.type).block_weights == 0, "rows are whole blocks");
}

inline void check_size(const StoredTensor& tensor) {
  std::uint64_t bits = std::stoul(std::string(tensor.type.substr(tensor.type.find_first_of("123456789"))));
  for (const std::uint64_t size : tensor.shape) bits *= size;
  require(bits != 0 && tensor.data.size() * 8 == bits, "bytes match the shape");
}

template <class AnyTensor>
void check_tensors(std::span<const std::byte> file, std::vector<AnyTensor> tensors) {
  std::sort(tensors.begin(), tensors.end(),
            [](const AnyTensor& a, const AnyTensor& b) { return a.data.data() < b.data.data(); });
  const std::byte* end = file.data();
  for (const AnyTensor& tensor : tensors) {
    check_size(tensor);
    require(tensor.data.data() >= end, "tensors do not overlap");
    end = tensor.data.data() + tensor.data.size();
    require(end <= file.data() + file.size(), "tensors lie in the file");
  }
}

template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

inline bool accepts_as_gguf(std::span<const std::byte> file) {
  Gguf gguf;
  if (!succeeds([&] { gguf = parse_gguf(file); })) return false;
  check_tensors(file, gguf.tensors);
  const Metadata& metadata = gguf.metadata;
  for (const auto& entry : metadata.entries()) {
    const std::string& key = entry.first;
    const bool is_number = succeeds([&] { metadata.number(key); });
    const std::array kinds = {is_number, succeeds([&] { metadata.find_flag(key); }),
                              succeeds([&] { metadata.string(key); }), succeeds([&] { metadata.strings(key); }),
                              succeeds([&] { metadata.numbers(key); })};
    require(std::count(kinds.begin(), kinds.end(), true) <= 1, "a value has one kind");
    require(is_number || !succeeds([&] { metadata.count(key); }), "a count is a number");
  }
  return true;
}

inline bool accepts_as_safetensors(std::span<const std::byte> file) {
  std::vector<StoredTensor> tensors;
  if (!succeeds([&] { tensors = parse_safetensors(file); })) return false;
  check_tensors(file, tensors);
  return true;
}

}  // namespace candor::test
