#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

// Which of the GGUF files in a repository or a folder is meant. Only their names are looked at.
namespace candor::store {

// The quantization that a file's name, or else its folder's, states: "Q4_K_M", "UD-Q4_K_XL", "F16". Empty if none.
std::string quantization_in_name(std::string_view path);

// Lower is a better default.
std::size_t preference(std::string_view quantization);

// Whether `tag` is `quantization`, in any letter case. Q4_K is not Q4_K_M.
bool tag_is_quantization(std::string_view tag, std::string_view quantization);
// Whether `tag` is the path or the name of the file or of another of its shards, with or without ".gguf".
bool tag_is_file(std::string_view tag, const std::string& path);

struct GgufModel {
  std::vector<std::string> shards;  // All that the names call for, whether or not they are there.
  std::string quantization;
  std::string tag;  // Selects exactly this model: its quantization if that does, else its path.
  // Its name has "imatrix" beside a quantization, which may mean either, so only its file name selects it.
  bool doubtful = false;
};

// The models among `paths`, the best default first. Projectors, importance matrices and draft heads are not models.
std::vector<GgufModel> find_gguf_models(std::span<const std::string> paths);

// The model that `tag` names, or the default. A choice that the user might not expect is announced; no match is an
// error that lists the tags. `source` is the repository or the folder, for messages.
const GgufModel& choose_gguf_model(std::span<const GgufModel> models, std::string_view tag, std::string_view source);

// Whether its name states a weight type that Candor does not read.
bool is_unreadable(const GgufModel& model);

// Throws if the name of `chosen` states a weight type that Candor does not read, which spares the download.
void check_readable(std::span<const GgufModel> models, const GgufModel& chosen, std::string_view source);

}  // namespace candor::store
