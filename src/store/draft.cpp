#include "store/draft.h"

#include <algorithm>
#include <set>
#include <system_error>
#include <utility>

#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/file_names.h"
#include "base/log.h"
#include "base/strings.h"
#include "formats/model_file.h"
#include "store/catalog.h"
#include "store/digest.h"
#include "store/download.h"
#include "store/intake.h"
#include "store/space.h"
#include "store/uploads.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

fs::path drafts_folder() { return library_folder() / "unfinished"; }

fs::path draft_folder(const OllamaName& name) {
  return drafts_folder() /
         to_file_name(to_lower(fmt::format("{}+{}+{}:{}", name.host, name.owner, name.model, name.tag)));
}

FileLock lock(const std::string& key, std::string_view subject, const Observer& observer) {
  create_store();
  return take_lock(observer, environment::data_folder() / "locks" / (key + ".lock"), subject);
}

std::set<std::string> file_names(const Manifest& manifest) {
  const std::vector<std::string> weights = manifest.weight_names();
  std::set<std::string> names(weights.begin(), weights.end());
  for (const Blob& blob : manifest.blobs) names.insert(blob.file_name());
  return names;
}

// The library's manifests of this name, in any letter case.
std::vector<ManifestFile> namesakes(const OllamaName& name) {
  std::vector<ManifestFile> files = list_manifests(library_folder());
  std::erase_if(files, [&](const ManifestFile& file) { return !equal_ignoring_case(file.name.text(), name.text()); });
  return files;
}

// Windows keeps the file of a loaded model, which the sweep of a later change then takes.
std::uint64_t remove_unless_in_use(const fs::path& path) {
  try {
    return remove_file(path);
  } catch (const Error& error) {
    if (this_platform != Platform::windows) throw;
    log::notice(error.cause() + "; it remains while it is in use");
    return 0;
  }
}

// Deletes the blobs that no manifest names, and returns the bytes freed.
std::uint64_t sweep() {
  expire_uploads();
  std::set<std::string> needed;
  for (const ManifestFile& file : list_manifests(library_folder())) {
    try {
      needed.merge(file_names(file.read()));
    } catch (const Error&) {
      return 0;  // A damaged manifest may need anything.
    }
  }
  std::uint64_t freed_bytes = 0;
  for (const fs::path& path : list_folder(library_folder() / "blobs")) {
    if (!needed.contains(path.filename().string())) freed_bytes += remove_unless_in_use(path);
  }
  return freed_bytes;
}

}  // namespace

fs::path library_folder() { return fs::absolute(environment::data_folder()) / "library"; }

std::vector<OllamaName> list_drafts() {
  std::vector<OllamaName> names;
  for (const fs::path& folder : list_folder(drafts_folder())) {
    std::string text = from_file_name(folder.filename().string());
    std::ranges::replace(text, '+', '/');
    if (auto name = parse_ollama_name(text)) names.push_back(std::move(*name));
  }
  return names;
}

Draft::Draft(OllamaName name, IfUnfinished if_unfinished, const Observer& observer)
    : name_(std::move(name)),
      if_unfinished_(if_unfinished),
      observer_(observer),
      folder_(draft_folder(name_)),
      lock_(lock("library-" + short_hash(folder_.filename().string()), name_.text(), observer)) {
  make_folder(folder_);
}

Draft::~Draft() {
  try {
    const auto has_bytes = [](const fs::path& path) { return file_bytes(path) > 0U; };
    if (if_unfinished_ == IfUnfinished::discard || std::ranges::none_of(list_folder(folder_), has_bytes)) discard();
  } catch (const std::exception& error) {
    log::notice(fmt::format("some files that are no longer needed remain for now: {}", error.what()));
  }
}

Blob Draft::add_text(std::string_view kind, std::string_view text) const {
  if (text.size() > max_text_blob_bytes) {
    throw Error(fmt::format("its {} layer is over the limit of {}", kind, format_bytes(max_text_blob_bytes)));
  }
  Blob blob{.kind = std::string(kind), .hash = sha256_of(text), .size_bytes = text.size()};
  write_file(folder_ / blob.file_name(), text);
  return blob;
}

void Draft::borrow(const fs::path& file, const Blob& blob) const {
  const fs::path place = folder_ / blob.file_name();
  if (std::error_code absent; fs::equivalent(file, place, absent)) return;
  remove_file(place);
  std::error_code error;
  fs::create_hard_link(fs::canonical(file, error), place, error);
  if (error) move_file(folder_ / copy_weights(file).file_name(), place);
}

Blob Draft::copy_weights(const fs::path& file) const {
  const std::uint64_t size_bytes = file_bytes(file).value_or(0);
  check_space(name_.text(), 0, size_bytes);
  AtomicFile copy(folder_ / "copy");
  Digest digest = Digest::sha256();
  read_in_chunks(file, "copying the weights", observer_, [&](std::span<const std::byte> chunk) {
    copy.write(chunk);
    digest.add(chunk);
  });
  copy.commit();
  Blob blob{.kind = "model", .hash = digest.finish(), .size_bytes = size_bytes};
  move_file(folder_ / "copy", folder_ / blob.file_name());
  return blob;
}

void Draft::link_shards(const Manifest& manifest) const {
  const std::vector<Blob> shards = manifest.weights();
  const std::vector<std::string> names = manifest.weight_names();
  if (shards.size() == 1) return;
  for (std::size_t index = 0; index < shards.size(); ++index) {
    remove_file(folder_ / names[index]);
    make_link(shards[index].file_name(), folder_ / names[index]);
  }
}

void Draft::check(const Manifest& manifest) const {
  link_shards(manifest);
  manifest.read_layers(folder_);
  const std::vector<std::string> names = manifest.weight_names();
  const ModelFile file(folder_ / names[0]);
  if (names.size() > 1 && file.metadata().find_count("split.count") != names.size()) {
    throw Error(fmt::format("its {} layers of weights are not the parts of one model", names.size()));
  }
  check_runnable(file);
}

void Draft::commit(const Manifest& manifest) {
  link_shards(manifest);
  write_file(folder_ / "manifest", manifest.text);

  const FileLock library = lock("library", "the library", observer_);
  const std::vector<ManifestFile> old = namesakes(name_);
  const ManifestFile file = old.empty() ? ManifestFile{name_, library_folder()} : old[0];
  make_folder(file.blobs_folder());
  make_folder(file.path().parent_path());
  for (const std::string& name : file_names(manifest)) {
    // A borrowed blob is there already, and may be in use.
    if (std::error_code absent;
        !fs::equivalent(folder_ / name, file.blobs_folder() / name, absent) || fs::is_symlink(folder_ / name))
      move_file(folder_ / name, file.blobs_folder() / name);
  }
  move_file(folder_ / "manifest", file.path());
  discard();
  sweep();
}

std::uint64_t Draft::remove() {
  const FileLock library = lock("library", "the library", observer_);
  for (const ManifestFile& file : namesakes(name_)) {
    remove_file(file.path());
    for (fs::path folder = file.path().parent_path(); folder != file.store; folder = folder.parent_path()) {
      remove_folder_if_empty(folder);
    }
  }
  const std::uint64_t unfinished_bytes = discard();
  return unfinished_bytes + sweep();
}

std::uint64_t Draft::discard() const {
  std::uint64_t freed_bytes = 0;
  for (const fs::path& path : list_folder(folder_)) freed_bytes += file_bytes(path) ? remove_unless_in_use(path) : 0;
  std::error_code error;
  fs::remove_all(folder_, error);
  if (error && this_platform != Platform::windows) throw file_error("remove", folder_, error);
  return freed_bytes;
}

}  // namespace candor::store
