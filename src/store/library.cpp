#include "store/library.h"

#include <algorithm>
#include <functional>
#include <set>

#include "base/disk.h"
#include "base/environment.h"
#include "base/strings.h"
#include "formats/model_file.h"
#include "store/digest.h"
#include "store/holdings.h"
#include "store/names.h"
#include "store/printable.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_name_bytes = 2048;

// The folders that the store's errors may name, each before those that it lies in.
std::set<std::string, std::greater<>> known_folders(const fs::path& model_path) {
  std::vector<fs::path> folders = environment::ollama_stores();
  folders.push_back(model_path.parent_path());
  try {
    folders.insert(folders.end(), {environment::data_folder(), environment::cache_folder(),
                                   environment::hugging_face_cache(), environment::hugging_face_token_file()});
    for (const Entry& entry : read_entries()) folders.emplace_back(entry.folder);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a folder that cannot be found is in no message either.
  }
  std::set<std::string, std::greater<>> texts;
  for (const fs::path& folder : folders) {
    const std::string text = folder.empty() ? "" : (fs::absolute(folder) / "x").parent_path().string();
    if (text.size() > 1) texts.insert(text);
  }
  return texts;
}

}  // namespace

std::vector<NamedModel> list_library() {
  std::vector<NamedModel> models;
  for (const Holding& holding : list_holdings()) {
    try {
      models.push_back(holding.open());
    } catch (const Error& error) {
      notice_once("leaving out " + printable(error.cause()));
    }
  }
  std::ranges::sort(models, {}, [](const NamedModel& model) { return to_lower(model.name); });
  return models;
}

std::optional<NamedModel> find_in_library(const std::string& name) {
  try {
    const std::optional<Holding> holding = name.size() <= max_name_bytes ? find_holding(name) : std::nullopt;
    if (holding) return holding->open();
    if (!parse_repository(name)) require_ollama_name(name);
    return std::nullopt;
  } catch (const Error& error) {
    throw Error(without_paths(error.cause()), without_paths(error.remedy()));
  }
}

NamedModel name_file(const fs::path& path, const std::string& name) {
  const std::string wanted = name.empty() ? path.stem().string() : name;
  NamedModel model{.name = parse_ollama_name(wanted).value_or(nearest_ollama_name(wanted, "latest")).text(),
                   .path = path,
                   .modified_at_s = modified_at_s(path).value_or(0)};
  std::string stamps;
  for (const std::string& shard : shard_names(path.filename().string())) {
    model.size_bytes += file_bytes(path.parent_path() / shard).value_or(0);
    stamps += shard + file_stamp(path.parent_path() / shard);
  }
  model.digest = sha256_of(stamps);
  return model;
}

std::string without_paths(std::string_view message, const fs::path& model_path) {
  if (message.find('/') == std::string_view::npos) return std::string(message);
  // A known folder goes first, since there may be spaces in it.
  constexpr std::string_view stand_in = "/...";
  std::string text(message);
  for (const std::string& folder : known_folders(model_path)) {
    for (std::size_t at = text.find(folder); at != std::string::npos; at = text.find(folder, at + stand_in.size())) {
      text.replace(at, folder.size(), stand_in);
    }
  }
  std::string shown;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view word = rest.substr(0, std::min(rest.find_first_of(" \n\"'`(["), rest.size() - 1) + 1);
    shown += word.starts_with('/') ? word.substr(word.rfind('/') + 1) : word;
    rest.remove_prefix(word.size());
  }
  return shown;
}

}  // namespace candor::store
