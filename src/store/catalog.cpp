#include "store/catalog.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/strings.h"
#include "convert/convert.h"
#include "formats/identify.h"
#include "formats/json.h"
#include "store/digest.h"
#include "store/hub_cache.h"
#include "store/names.h"
#include "store/printable.h"

namespace candor::store {
namespace {

namespace fs = std::filesystem;

constexpr unsigned format_version = 1;
constexpr std::string_view finished_extension = ".json";
constexpr std::string_view unfinished_extension = ".unfinished";
constexpr std::string_view hub_shelves = "hf.co";
constexpr std::string_view folder_shelves = "folder";
constexpr std::uint64_t latest_time_s = 253402300799;  // The end of the year 9999.

fs::path models_folder() { return fs::absolute(environment::data_folder()) / "models"; }
fs::path format_file() { return environment::data_folder() / "format"; }

// A file name for a tag or a folder's name: itself in lower case if it is plain, else its hash.
std::string file_key(std::string_view text) {
  const std::string lower = to_lower(text);
  const bool plain = !lower.empty() && lower.size() <= 100 && lower[0] != '.' &&
                     lower.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-.") == std::string::npos;
  return plain ? lower : short_hash(lower);
}

// All that is known of an entry without reading its record.
Entry entry_at(const fs::path& record) {
  Entry entry{.shelf = record.parent_path(),
              .name = record.parent_path().filename().string(),
              .tag = record.stem().string(),
              .finished = record.extension() == finished_extension};
  if (const std::size_t joint = entry.name.rfind("--"); joint != std::string::npos) {
    if (entry.shelf.parent_path().filename() == hub_shelves) {
      entry.name.replace(joint, 2, "/");
    } else {
      entry.name.resize(joint);
    }
  }
  return entry;
}

Entry parse_entry(const fs::path& record) {
  const Json json = Json::read(record);
  Entry entry = entry_at(record);
  entry.name = json["name"].string();
  entry.tag = json["tag"].string();
  entry.folder = json["folder"].string_or("");
  entry.commit = json["commit"].string_or("");
  entry.fingerprint = json["fingerprint"].string_or("");
  entry.is_default = json["default"].flag_or(false);
  entry.stored_at_s = static_cast<std::int64_t>(json["stored_at"].count(0, latest_time_s));
  for (const Json& file : json["files"].items()) {
    entry.files.push_back({.path = std::string(file["path"].string()),
                           .size_bytes = file["size"].count(0, max_file_bytes),
                           .hash = std::string(file["hash"].string())});
    if (!is_safe_relative_path(entry.files.back().path) || !is_hash(entry.files.back().hash)) {
      throw file.error("is not a file of a repository");
    }
  }
  const bool complete = entry.folder.empty()
                            ? is_repository_id(entry.name) && is_hash(entry.commit) && !entry.files.empty()
                            : !entry.fingerprint.empty();
  if (!complete || entry.record_path() != record || entry.fingerprint.find('/') != std::string::npos) {
    throw Error(fmt::format("{} does not describe a model", record.string()));
  }
  return entry;
}

}  // namespace

std::string Entry::full_name() const { return printable(name + ":" + tag); }

fs::path Entry::record_path() const {
  return shelf / file_key(tag).append(finished ? finished_extension : unfinished_extension);
}

std::vector<fs::path> Entry::gguf_paths() const {
  if (!fingerprint.empty()) return {shelf / fmt::format("{}-{}.gguf", file_key(tag), fingerprint)};
  std::vector<fs::path> paths;
  paths.reserve(files.size());
  for (const HubFile& file : files) paths.push_back(snapshot_folder(name, commit) / file.path);
  return paths;
}

bool Entry::is_present() const {
  const std::vector<fs::path> paths = gguf_paths();
  if (!fingerprint.empty()) return file_bytes(paths[0]).has_value();
  return !paths.empty() &&
         std::equal(paths.begin(), paths.end(), files.begin(),
                    [](const fs::path& path, const HubFile& file) { return file_bytes(path) == file.size_bytes; });
}

fs::path repository_shelf(const std::string& repository) {
  return models_folder() / hub_shelves / to_lower(flatten_repository_id(repository));
}

fs::path folder_shelf(const fs::path& folder) {
  std::error_code unresolved;  // Then the path is empty, and the shelf one that holds nothing.
  const fs::path real = fs::weakly_canonical(fs::absolute(folder) / "x", unresolved).parent_path();  // No final slash.
  return models_folder() / folder_shelves /
         fmt::format("{}--{}", file_key(unresolved ? "" : model_name(real)), short_hash(real.string()));
}

void check_format() {
  if (!fs::exists(format_file())) return;
  const std::string content = read_file(format_file(), KiB);
  const std::string_view text = trim(without_byte_order_mark(content));
  unsigned version = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), version);
  if (error != std::errc() || end != text.data() + text.size() || version == 0) {
    throw Error(
        fmt::format("{} should hold the store's format version, but holds {}", format_file().string(), quote(text)),
        fmt::format("if no newer Candor has used this store, write {} into that file", format_version));
  }
  if (version > format_version) {
    throw Error(
        fmt::format("the model store in {} has format version {}, from a newer Candor; this one reads version {}",
                    environment::data_folder().string(), version, format_version),
        "update Candor, or set CANDOR_HOME to another folder");
  }
}

void create_store() {
  check_format();
  make_folder(environment::data_folder());
  if (!fs::exists(format_file())) write_file(format_file(), fmt::format("{}\n", format_version));
}

std::vector<Entry> read_entries(const fs::path& shelf) {
  check_format();
  std::vector<Entry> entries;
  for (const fs::path& record : list_folder(shelf)) {
    if (record.extension() != finished_extension && record.extension() != unfinished_extension) continue;
    try {
      entries.push_back(parse_entry(record));
    } catch (const Error& error) {
      // Another process may have removed it since the folder was listed.
      if (fs::exists(record)) entries.emplace_back(entry_at(record)).damage = printable(error.cause());
    }
  }
  return entries;
}

std::vector<Entry> read_entries() {
  check_format();
  std::vector<Entry> entries;
  for (const std::string_view kind : {hub_shelves, folder_shelves}) {
    for (const fs::path& shelf : list_folder(models_folder() / kind)) {
      try {
        for (Entry& entry : read_entries(shelf)) entries.push_back(std::move(entry));
      } catch (const Error& error) {
        entries.emplace_back(entry_at(shelf / "unknown.json")).damage = printable(error.cause());
      }
    }
  }
  std::stable_sort(entries.begin(), entries.end(),
                   [](const Entry& a, const Entry& b) { return to_lower(a.full_name()) < to_lower(b.full_name()); });
  return entries;
}

void write_entry(const Entry& entry) {
  nlohmann::json json = {
      {"name", entry.name}, {"tag", entry.tag}, {"default", entry.is_default}, {"stored_at", entry.stored_at_s}};
  if (!entry.folder.empty()) json["folder"] = entry.folder;
  if (!entry.commit.empty()) json["commit"] = entry.commit;
  if (!entry.fingerprint.empty()) json["fingerprint"] = entry.fingerprint;
  for (const HubFile& file : entry.files) {
    json["files"].push_back({{"path", file.path}, {"size", file.size_bytes}, {"hash", file.hash}});
  }
  make_folder(entry.shelf);
  write_file(entry.record_path(), json.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) + "\n");
}

}  // namespace candor::store
