#include <algorithm>

#include "base/disk.h"
#include "base/log.h"
#include "base/strings.h"
#include "convert/convert.h"
#include "store/choice.h"
#include "store/conversion.h"
#include "store/intake.h"
#include "store/lookup.h"
#include "store/printable.h"
#include "store/space.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> file_names(const fs::path& folder) {
  std::vector<std::string> names;
  for (const fs::path& path : list_folder(folder)) {
    if (file_bytes(path)) names.push_back(path.filename().string());
  }
  return names;
}

// With those of its subfolders, as a repository has them.
std::vector<std::string> file_paths(const fs::path& folder) {
  std::vector<std::string> paths = file_names(folder);
  for (const fs::path& subfolder : list_folder(folder)) {
    std::error_code closed;
    for (const fs::directory_entry& file : fs::directory_iterator(subfolder, closed)) {
      if (file_bytes(file.path())) paths.push_back((subfolder.filename() / file.path().filename()).generic_string());
    }
  }
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace

std::vector<HubFile> source_files(const fs::path& folder) {
  std::vector<HubFile> files;
  for (const std::string& name : conversion_sources(folder.string(), file_paths(folder))) {
    files.push_back(
        {.path = name, .size_bytes = file_bytes(folder / name).value_or(0), .hash = file_stamp(folder / name)});
  }
  return files;
}

bool has_weights(const fs::path& folder) { return has_safetensors(file_names(folder)); }

std::optional<Pulled> find_in_folder(const fs::path& folder, std::string_view tag) {
  std::vector<GgufModel> models = find_gguf_models(file_names(folder));
  if (models.empty() && !has_weights(folder)) models = find_gguf_models(file_paths(folder));
  if (needs_conversion(models, file_names(folder), tag)) {
    const auto current = find_current_conversion(folder_shelf(folder), tag, source_files(folder));
    if (!current) return std::nullopt;
    return Pulled{local_model(*current), PullOutcome::up_to_date};
  }
  // Unlike a repository, a folder often holds models that have nothing to do with each other.
  if (tag.empty() && models.size() > 1) {
    std::vector<std::string> paths;
    paths.reserve(models.size());
    for (const GgufModel& model : models) paths.push_back(printable((folder / model.shards[0]).string()));
    throw Error(fmt::format("{} holds {} models; name one of them", folder.string(), models.size()), join(paths, "\n"));
  }
  const std::string& name = (tag.empty() ? models[0] : choose_gguf_model(models, tag, folder.string())).shards[0];
  return Pulled{{.path = folder / name, .name = printable(name)}, PullOutcome::own_file};
}

Pulled pull_folder(const fs::path& folder, std::string_view tag, const Observer& observer) {
  if (auto found = find_in_folder(folder, tag)) return *found;
  const fs::path real = fs::canonical(folder);
  const std::string name = model_name(real);
  const Shelf shelf(folder_shelf(real), printable(name), observer);

  const std::vector<HubFile> files = source_files(real);
  const Conversion conversion = plan_conversion(printable(name), real, files, tag);
  Entry entry{.shelf = shelf.path(),
              .name = name,
              .tag = std::string(conversion.quantization.name),
              .folder = real.string(),
              .fingerprint = fingerprint(files),
              .is_default = tag.empty()};
  const std::optional<Entry> old = find_entry(shelf.path(), entry.tag);
  if (old && old->fingerprint != entry.fingerprint) log::info(fmt::format("{} has changed", printable(real.string())));
  PullOutcome outcome = PullOutcome::up_to_date;
  const auto bring_in = [&] {
    // It may be there under its tag, or be the work of the process that held the shelf before.
    if (find_current_conversion(shelf.path(), entry.tag, files)) return;
    check_space(entry.full_name(), 0, conversion.estimated_bytes);
    convert_entry(entry, real, conversion, observer);
    outcome = old ? PullOutcome::updated : PullOutcome::stored;
  };
  shelf.add(entry, bring_in, [] { return false; });
  return {local_model(entry), outcome};
}

}  // namespace candor::store
