#include "formats/model_file.h"

#include <charconv>
#include <set>
#include <utility>

#include "base/log.h"
#include "base/strings.h"
#include "formats/ollama.h"

namespace candor {
namespace {

namespace fs = std::filesystem;

std::optional<unsigned> parse_digits(std::string_view text) {
  unsigned value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

}  // namespace

std::vector<std::string> shard_names(const std::string& name) {
  constexpr std::string_view pattern = "-00001-of-00002.gguf";
  if (name.size() < pattern.size()) return {name};
  const std::string_view stem = std::string_view(name).substr(0, name.size() - pattern.size());
  const std::string_view tail = std::string_view(name).substr(stem.size());
  const auto number = parse_digits(tail.substr(1, 5));
  const auto count = parse_digits(tail.substr(10, 5));
  if (tail[0] != '-' || !equal_ignoring_case(tail.substr(6, 4), "-of-") ||
      !equal_ignoring_case(tail.substr(15), ".gguf") || !number || !count || *number == 0 || *number > *count) {
    return {name};
  }
  std::vector<std::string> names;
  for (unsigned shard = 1; shard <= *count; ++shard)
    names.push_back(fmt::format("{}-{:05}{}", stem, shard, tail.substr(6)));
  return names;
}

ModelFile::ModelFile(const fs::path& path) : path_(path), gguf_(open_shard(path)) {
  const std::uint32_t count = metadata().find_count("split.count").value_or(1);
  if (count > 1) open_other_shards(count);
  try {
    left_out_ = translate_ollama_layout(gguf_);
  } catch (const Error& error) {
    throw error.about(path.string());
  }
}

void ModelFile::announce_left_out() const {
  if (!left_out_.empty())
    log::notice("Candor uses only this file's text model, and leaves out " + join(left_out_, ", "));
}

Gguf ModelFile::open_shard(const fs::path& path) {
  const MappedFile& file = shards_.emplace_back(path);
  try {
    return parse_gguf(file.bytes());
  } catch (const Error& error) {
    throw error.about(path.string());
  }
}

void ModelFile::open_other_shards(std::uint32_t count) {
  const std::string remedy = "download every part into one folder, under its original name";
  const std::vector<std::string> names = shard_names(path_.filename().string());
  if (names.size() != count) {
    throw Error(fmt::format("{} is one of {} parts, but its name does not end like \"-00001-of-{:05}.gguf\"",
                            path_.string(), count, count),
                remedy);
  }
  Gguf given = std::move(gguf_);
  gguf_ = {};
  std::set<std::string> seen;
  for (std::uint32_t index = 0; index < count; ++index) {
    const fs::path path = path_.parent_path() / names[index];
    if (!fs::exists(path))
      throw Error(fmt::format("part {} of {} is missing: {}", index + 1, count, path.string()), remedy);
    Gguf shard = path.filename() == path_.filename() ? std::exchange(given, {}) : open_shard(path);
    if (shard.metadata.find_count("split.no") != index || shard.metadata.find_count("split.count") != count) {
      throw Error(fmt::format("{} is not part {} of {}", path.string(), index + 1, count), remedy);
    }
    for (Tensor& tensor : shard.tensors) {
      if (!seen.insert(tensor.name).second)
        throw Error(fmt::format("tensor {} is in two parts", quote(tensor.name)), remedy);
      gguf_.tensors.push_back(std::move(tensor));
    }
    if (index == 0) gguf_.metadata = std::move(shard.metadata);
  }
  if (const auto expected = metadata().find_count("split.tensors.count"); expected && *expected != tensors().size()) {
    throw Error(
        fmt::format("the parts of {} hold {} tensors instead of {}", path_.string(), tensors().size(), *expected),
        remedy);
  }
}

std::uint64_t ModelFile::file_bytes() const {
  std::uint64_t bytes = 0;
  for (const MappedFile& shard : shards_) bytes += shard.bytes().size();
  return bytes;
}

std::uint64_t ModelFile::tensor_bytes() const {
  std::uint64_t bytes = 0;
  for (const Tensor& tensor : tensors()) bytes += tensor.rows() * tensor.row_bytes();
  return bytes;
}

std::uint64_t ModelFile::parameters() const {
  std::uint64_t count = 0;
  for (const Tensor& tensor : tensors()) count += tensor.rows() * tensor.columns();
  return count;
}

void ModelFile::release(std::span<const std::byte> range) const {
  for (const MappedFile& shard : shards_) shard.release(range);
}

}  // namespace candor
