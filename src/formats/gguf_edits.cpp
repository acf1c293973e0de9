#include "formats/gguf_edits.h"

#include <algorithm>
#include <set>

#include "base/error.h"
#include "formats/identify.h"

namespace candor {
namespace {

// "blk.7." or nothing.
std::string_view block_of(std::string_view name) {
  return name.starts_with("blk.") ? name.substr(0, name.find('.', 4) + 1) : "";
}

bool is_part(const Tensor& tensor, std::string_view part) {
  return std::string_view(tensor.name).substr(block_of(tensor.name).size()) == part;
}

void rename(Tensor& tensor, std::string_view part) { tensor.name = fmt::format("{}{}", block_of(tensor.name), part); }

void check_names(const Gguf& file) {
  std::set<std::string_view> names;
  for (const Tensor& tensor : file.tensors) {
    if (!names.insert(tensor.name).second)
      throw damaged_file(fmt::format("tensor {} is there under two names", quote(tensor.name)));
  }
}

Tensor every_other(Gguf& file, const Tensor& whole, std::size_t axis, std::uint64_t first) {
  if (axis >= whole.shape.size() || whole.shape[axis] % 2 != 0 || (axis == 0 && traits(whole.type).quantized()))
    throw damaged_file(fmt::format("tensor {} cannot be two that take turns", quote(whole.name)));
  Tensor half = whole;
  half.shape[axis] /= 2;
  if (axis == 1) {
    half.run_rows = half.gap_rows = 1;
    half.data = whole.data.subspan(first * whole.row_bytes(), whole.data.size() - whole.row_bytes());
    return half;
  }
  const std::size_t step = encoded_bytes(whole.type, 1);
  auto bytes = std::make_shared<std::vector<std::byte>>(whole.data.size() / 2);
  for (std::size_t at = 0; at < bytes->size(); at += step)
    std::copy_n(&whole.data[2 * at + first * step], step, &(*bytes)[at]);
  half.data = *file.copies.emplace_back(std::move(bytes));
  return half;
}

}  // namespace

const Tensor* find_tensor(const Gguf& file, std::string_view part) {
  const auto found = std::ranges::find_if(file.tensors, [&](const Tensor& tensor) { return is_part(tensor, part); });
  return found == file.tensors.end() ? nullptr : &*found;
}

void rename_tensors(Gguf& file, std::string_view part, std::string_view new_part) {
  for (Tensor& tensor : file.tensors) {
    if (is_part(tensor, part)) rename(tensor, new_part);
  }
  check_names(file);
}

void unzip_tensors(Gguf& file, std::string_view part, std::size_t axis, std::string_view even, std::string_view odd) {
  std::vector<Tensor> tensors;
  for (const Tensor& tensor : file.tensors) {
    if (is_part(tensor, part)) {
      rename(tensors.emplace_back(every_other(file, tensor, axis, 0)), even);
      rename(tensors.emplace_back(every_other(file, tensor, axis, 1)), odd);
    } else {
      tensors.push_back(tensor);
    }
  }
  file.tensors = std::move(tensors);
  check_names(file);
}

TensorTally remove_tensors(Gguf& file, std::initializer_list<std::string_view> prefixes) {
  TensorTally removed;
  removed.tensors = std::erase_if(file.tensors, [&](const Tensor& tensor) {
    const bool goes = std::ranges::any_of(prefixes, [&](auto prefix) { return tensor.name.starts_with(prefix); });
    if (goes) removed.bytes += tensor.data.size();
    return goes;
  });
  return removed;
}

void rename_keys(Metadata& metadata, std::string_view prefix, std::string_view new_prefix) {
  std::vector<std::string> keys;
  for (const auto& [key, value] : metadata.entries()) {
    if (key.starts_with(prefix)) keys.push_back(key);
  }
  for (const std::string& key : keys) {
    const std::string renamed = std::string(new_prefix) + key.substr(prefix.size());
    if (!metadata.contains(renamed)) metadata.set(renamed, metadata.entries().at(key));
    metadata.erase(key);
  }
}

void shorten_list(Metadata& metadata, std::string_view key, std::size_t size) {
  const auto entry = metadata.entries().find(key);
  if (entry == metadata.entries().end() || !entry->second.is_array || entry->second.size() <= size) return;
  MetadataValue list = entry->second;
  list.strings.resize(std::min(size, list.strings.size()));
  list.numbers.resize(size * element_bytes(list.type));
  metadata.set(std::string(key), std::move(list));
}

}  // namespace candor
