#include "store/shelf.h"

#include <chrono>
#include <set>
#include <utility>

#include "base/disk.h"
#include "base/environment.h"
#include "base/log.h"
#include "store/hub_cache.h"
#include "store/lookup.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

FileLock lock_shelf(const fs::path& path, std::string_view name, const Observer& observer) {
  create_store();
  return take_lock(observer, environment::data_folder() / "locks" / (path.filename().string() + ".lock"), name);
}

}  // namespace

Shelf::Shelf(fs::path path, std::string_view name, const Observer& observer)
    : path_(std::move(path)), observer_(observer), lock_(lock_shelf(path_, name, observer)) {}

Shelf::~Shelf() {
  try {
    sweep();
  } catch (const std::exception& error) {
    log::notice(fmt::format("some files that are no longer needed remain for now: {}", error.what()));
  }
}

void Shelf::add(Entry& entry, FunctionRef<void()> bring_in, FunctionRef<bool()> has_progress) const {
  const std::optional<Entry> old = find_entry(path_, entry.tag);
  const bool same = old && old->files == entry.files && old->fingerprint == entry.fingerprint;
  const auto now = std::chrono::system_clock::now();
  entry.stored_at_s = same ? old->stored_at_s : std::chrono::system_clock::to_time_t(now);
  entry.is_default = entry.is_default || (old && old->is_default);

  Entry note = entry;
  note.finished = false;
  if (!same) write_entry(note);
  sweep();
  try {
    bring_in();
  } catch (...) {
    if (!has_progress()) remove_file(note.record_path());
    throw;
  }
  if (std::optional<Entry> former = find_entry(path_, ""); former && entry.is_default && former->tag != entry.tag) {
    former->is_default = false;
    write_entry(*former);
  }
  write_entry(entry);
  remove_file(note.record_path());
}

std::uint64_t Shelf::remove(Entry entry) const {
  const Entry original = entry;
  for (const bool finished : {false, true}) {
    entry.finished = finished;
    remove_file(entry.record_path());
  }
  try {
    return sweep();
  } catch (const Error&) {
    // On Windows the model may be loaded. With its record, it can be removed later.
    if (original.damage.empty()) write_entry(original);
    throw;
  }
}

std::uint64_t Shelf::sweep() const {
  std::set<std::string> needed_blobs;
  std::set<fs::path> needed_models;
  bool all_known = true;  // A damaged record may need anything.
  for (const Entry& entry : read_entries(path_)) {
    all_known = all_known && entry.damage.empty();
    for (const HubFile& file : entry.files) needed_blobs.insert(file.hash);
    if (!entry.fingerprint.empty()) needed_models.insert(entry.gguf_paths()[0]);
  }
  std::uint64_t freed_bytes = 0;
  for (const fs::path& path : list_folder(path_)) {
    const bool unneeded_model = path.extension() == ".gguf" && all_known && !needed_models.contains(path);
    if (unneeded_model || path.extension() == ".partial") freed_bytes += remove_file(path);
  }
  if (all_known) freed_bytes += delete_downloads(receipts(), needed_blobs, observer_);
  remove_folder_if_empty(path_);
  return freed_bytes;
}

}  // namespace candor::store
