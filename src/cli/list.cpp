#include <fmt/chrono.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/disk.h"
#include "base/local_time.h"
#include "base/log.h"
#include "base/strings.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "store/catalog.h"
#include "store/draft.h"
#include "store/holdings.h"
#include "store/lookup.h"
#include "store/printable.h"

namespace candor::cli {
namespace {

using store::Entry;
using store::Keeper;

struct Row {
  std::string name;
  std::string_view state;
  Keeper keeper = Keeper::candor;
  // Only a model that is ready has these three.
  std::string path;
  std::optional<std::uint64_t> size_bytes;
  std::int64_t stored_at_s = 0;
  std::string commit, folder;
  std::string problem;
};

std::string_view state_of(const Entry& entry) {
  if (!entry.damage.empty()) return "damaged";
  if (!entry.finished) return "unfinished";
  return entry.is_present() ? "ready" : "missing";
}

// Two folders may have one name, or a repository's. Then only the path tells them apart.
std::string name_among(const std::vector<Entry>& entries, const Entry& entry) {
  const bool shared = std::any_of(entries.begin(), entries.end(), [&](const Entry& other) {
    return other.shelf != entry.shelf && store::answers_to(other, entry.name);
  });
  return shared ? store::unique_name(entry) : entry.full_name();
}

Row entry_row(const Entry& entry, std::string name, Keeper keeper) {
  Row row{.name = std::move(name),
          .state = state_of(entry),
          .keeper = keeper,
          .commit = entry.commit,
          .folder = entry.folder,
          .problem = entry.damage};
  if (row.state != "ready") return row;
  row.path = entry.gguf_paths()[0].string();
  row.stored_at_s = entry.stored_at_s;
  for (const auto& path : entry.gguf_paths())
    row.size_bytes = row.size_bytes.value_or(0) + file_bytes(path).value_or(0);
  return row;
}

Row manifest_row(const store::Holding& held) {
  try {
    const store::NamedModel model = held.open();
    return {held.name, "ready", held.keeper, model.path.string(), model.size_bytes, model.modified_at_s};
  } catch (const Error& error) {
    return {.name = held.name, .state = "unusable", .keeper = held.keeper, .problem = store::printable(error.cause())};
  }
}

std::vector<Row> all_rows() {
  std::vector<Row> rows;
  const std::vector<Entry> entries = store::read_entries();
  rows.reserve(entries.size());
  for (const Entry& entry : entries) rows.push_back(entry_row(entry, name_among(entries, entry), Keeper::candor));
  for (const store::Holding& held : store::list_holdings()) {
    if (held.manifest) rows.push_back(manifest_row(held));
    if (held.entry && held.keeper != Keeper::candor) {
      rows.push_back(entry_row(*held.entry, held.entry->full_name(), held.keeper));
    }
  }
  for (const store::OllamaName& name : store::list_drafts()) rows.push_back({name.text(), "unfinished"});
  std::ranges::stable_sort(rows, {}, [](const Row& row) { return to_lower(row.name); });
  return rows;
}

std::string_view keeper_name(Keeper keeper) {
  if (keeper == Keeper::candor) return "candor";
  return keeper == Keeper::ollama ? "ollama" : "hugging-face";
}

void print_json(const std::vector<Row>& rows) {
  Json models = Json::array();
  for (const Row& row : rows) {
    const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    models.push_back(
        {{"name", row.name},
         {"state", row.state},
         {"kept_by", keeper_name(row.keeper)},
         {"path", text_or_null(row.path)},
         {"size_bytes", or_null(row.size_bytes)},
         {"stored_at", row.size_bytes ? Json(fmt::format("{:%FT%TZ}", fmt::gmtime(row.stored_at_s))) : Json()},
         {"commit", text_or_null(row.commit)},
         {"folder", text_or_null(row.folder)}});
  }
  console::print(to_ascii_text({{"models", models}}) + "\n");
}

std::string describe_storage(const Row& row) {
  std::string text = row.size_bytes ? fmt::format("{:%F %R}", local_time(row.stored_at_s)) : std::string(row.state);
  if (row.keeper == Keeper::ollama) return text + ", in Ollama's store";
  if (row.keeper == Keeper::hub_cache) return text + ", in the Hugging Face cache";
  return row.size_bytes ? text : text + ": pull it again, or remove it";
}

void print_table(const std::vector<Row>& rows) {
  std::size_t name_width = 4;
  for (const Row& row : rows) name_width = std::max(name_width, row.name.size());
  const auto print = [&](std::string_view name, std::string_view size, std::string_view stored) {
    console::print(fmt::format("{:<{}}  {:>9}  {}\n", name, name_width, size, stored));
  };
  print("NAME", "SIZE", "STORED");
  for (const Row& row : rows)
    print(row.name, row.size_bytes ? format_bytes(*row.size_bytes) : "-", describe_storage(row));
  if (rows.empty()) log::info("no model is stored; `candor pull OWNER/REPO` fetches one from Hugging Face");
}

}  // namespace

void list(Flags& flags) {
  bool json = false;
  flags.toggle("--json", "Print JSON", json);
  flags.parse();

  const std::vector<Row> rows = all_rows();
  json ? print_json(rows) : print_table(rows);
  for (const Row& row : rows) {
    if (!row.problem.empty()) log::notice(row.problem);
  }
}

}  // namespace candor::cli
