#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "convert/quantization.h"
#include "store/choice.h"
#include "store/shelf.h"

// The part of storing safetensors that a repository and a folder have in common.
namespace candor::store {

bool is_safetensors(std::string_view path);
bool has_safetensors(std::span<const std::string> paths);

// Whether a source's safetensors are meant: it has no GGUF model, or `tag` is a quantization that only they can give.
bool needs_conversion(std::span<const GgufModel> models, std::span<const std::string> paths, std::string_view tag);

// What conversion reads out of the `paths` of such a source; config.json comes first.
std::vector<std::string> conversion_sources(std::string_view name, std::span<const std::string> paths);

// Changes when any file's path or hash does. For a user's own files, a stamp stands in for the hash.
std::string fingerprint(std::span<const HubFile> files);

// The model for `tag` on the shelf, if it was converted from these very files and still opens.
std::optional<Entry> find_current_conversion(const std::filesystem::path& shelf, std::string_view tag,
                                             std::span<const HubFile> files);

struct Conversion {
  Quantization quantization;
  std::uint64_t estimated_bytes;
};

// Throws if the config.json in `folder` cannot be converted or `tag` cannot be written; the other files need not be
// there yet. Without a tag it chooses by the model's size, and says so.
Conversion plan_conversion(std::string_view name, const std::filesystem::path& folder, std::span<const HubFile> files,
                           std::string_view tag);

// Writes the entry's GGUF file.
void convert_entry(const Entry& entry, const std::filesystem::path& folder, const Conversion& conversion,
                   const Observer& observer);

}  // namespace candor::store
