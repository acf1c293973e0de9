#include "store/remove.h"

#include <set>
#include <system_error>

#include "base/disk.h"
#include "base/strings.h"
#include "store/hub_cache.h"
#include "store/lookup.h"
#include "store/printable.h"
#include "store/shelf.h"

namespace candor::store {

Entry find_removable(const std::string& text) {
  const TaggedName wanted = parse_repository(text).value_or(split_tag(text));
  if (wanted.name.empty()) throw Error("no model was named");
  std::vector<Entry> entries = named_entries(read_entries(), wanted);
  if (entries.empty()) entries = folder_entries(text);
  if (entries.empty()) {
    std::error_code ignored;
    if (std::filesystem::exists(text, ignored)) {
      throw Error(fmt::format("{} is your own, not a stored model, and Candor does not delete it", printable(text)),
                  "`candor list` shows the stored models");
    }
    throw Error(fmt::format("there is no stored model named {}", quote(text)), "`candor list` shows the stored models");
  }
  std::set<std::filesystem::path> models;
  std::set<std::string> names;
  for (const Entry& entry : entries) {
    if (models.insert(entry.record_path().stem()).second) names.insert(unique_name(entry));
  }
  if (models.size() > 1) {
    throw Error(fmt::format("{} stands for {} models; name each one to remove", quote(text), models.size()),
                join({names.begin(), names.end()}, "\n"));
  }
  return entries[0];
}

Removal remove(const Entry& entry, const Observer& observer) {
  const Shelf shelf(entry.shelf, entry.full_name(), observer);
  Removal removal{.freed_bytes = shelf.remove(entry)};
  for (const HubFile& file : entry.files) {
    removal.kept_bytes += file_bytes(snapshot_folder(entry.name, entry.commit) / file.path).value_or(0);
  }
  return removal;
}

}  // namespace candor::store
