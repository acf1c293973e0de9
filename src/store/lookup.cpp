#include "store/lookup.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/strings.h"
#include "store/choice.h"
#include "store/printable.h"

namespace candor::store {
namespace {

// Keeps the entries that pass the first of the tests that any passes.
template <class... Tests>
std::vector<Entry> best_matches(std::vector<Entry> entries, Tests... tests) {
  const auto keep = [&](auto test) {
    if (std::none_of(entries.begin(), entries.end(), test)) return false;
    std::erase_if(entries, [&](const Entry& entry) { return !test(entry); });
    return true;
  };
  if (!(keep(tests) || ...)) entries.clear();
  return entries;
}

std::string_view short_name(const Entry& entry) {
  return std::string_view(entry.name).substr(entry.name.find('/') + 1);
}

}  // namespace

bool answers_to(const Entry& entry, std::string_view name) {
  return equal_ignoring_case(entry.name, name) || equal_ignoring_case(short_name(entry), name);
}

std::vector<Entry> named_entries(std::vector<Entry> entries, const TaggedName& wanted) {
  entries = best_matches(
      std::move(entries), [&](const Entry& entry) { return answers_to(entry, wanted.name); },
      [&](const Entry& entry) { return equal_ignoring_case(short_name(entry), wanted.name + "-GGUF"); });
  entries = tagged_entries(std::move(entries), wanted.tag);
  if (std::all_of(entries.begin(), entries.end(),
                  [&](const Entry& entry) { return entry.shelf == entries[0].shelf; })) {
    return entries;
  }
  std::set<std::string> names;
  for (const Entry& entry : entries) names.insert(unique_name(entry));
  throw Error(fmt::format("{} is ambiguous; name one of these", quote(wanted.text())),
              join({names.begin(), names.end()}, "\n"));
}

std::vector<Entry> tagged_entries(std::vector<Entry> entries, std::string_view tag) {
  if (tag.empty()) return entries;
  return best_matches(
      std::move(entries), [&](const Entry& entry) { return equal_ignoring_case(tag, entry.tag); },
      [&](const Entry& entry) {
        return tag_is_quantization(tag, entry.tag) ||
               (entry.fingerprint.empty() && !entry.files.empty() && tag_is_file(tag, entry.files[0].path));
      });
}

std::vector<Entry> folder_entries(const std::string& text) {
  std::vector<Entry> entries = read_entries(folder_shelf(text));
  const TaggedName wanted = split_path_tag(text);
  if (!entries.empty() || wanted.name.empty()) return entries;
  return tagged_entries(read_entries(folder_shelf(wanted.name)), wanted.tag);
}

std::optional<Entry> default_entry(std::vector<Entry> entries) {
  std::erase_if(entries, [](const Entry& entry) { return !entry.finished || !entry.damage.empty(); });
  if (entries.empty()) return std::nullopt;
  const auto rank = [](const Entry& entry) { return std::tuple(!entry.is_default, preference(entry.tag)); };
  return *std::min_element(entries.begin(), entries.end(),
                           [&](const Entry& a, const Entry& b) { return rank(a) < rank(b); });
}

std::optional<Entry> find_entry(const std::filesystem::path& shelf, std::string_view tag) {
  std::optional<Entry> entry = default_entry(tagged_entries(read_entries(shelf), tag));
  if (entry && tag.empty() && !entry->is_default) return std::nullopt;
  return entry;
}

std::string unique_name(const Entry& entry) {
  return entry.folder.empty() ? entry.full_name() : printable(entry.folder + ":" + entry.tag);
}

}  // namespace candor::store
