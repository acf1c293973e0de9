#include <fmt/chrono.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/console.h"
#include "base/disk.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/json.h"
#include "store/catalog.h"
#include "store/lookup.h"

namespace candor::cli {
namespace {

using store::Entry;

std::string_view state_of(const Entry& entry) {
  if (!entry.damage.empty()) return "damaged";
  if (!entry.finished) return "unfinished";
  return entry.is_present() ? "ready" : "missing";
}

// Of the GGUF files, which only a model that is ready has.
std::optional<std::uint64_t> size_bytes(const Entry& entry) {
  if (state_of(entry) != "ready") return std::nullopt;
  std::uint64_t bytes = 0;
  for (const auto& path : entry.gguf_paths()) bytes += file_bytes(path).value_or(0);
  return bytes;
}

// Two folders may have one name, or a repository's. Then only the path tells them apart.
std::string name_among(const std::vector<Entry>& entries, const Entry& entry) {
  const bool shared = std::any_of(entries.begin(), entries.end(), [&](const Entry& other) {
    return other.shelf != entry.shelf && store::answers_to(other, entry.name);
  });
  return shared ? store::unique_name(entry) : entry.full_name();
}

void print_json(const std::vector<Entry>& entries) {
  Json models = Json::array();
  for (const Entry& entry : entries) {
    const std::optional<std::uint64_t> bytes = size_bytes(entry);
    const auto text_or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
    models.push_back({{"name", name_among(entries, entry)},
                      {"state", state_of(entry)},
                      {"path", bytes ? Json(entry.gguf_paths()[0].string()) : Json()},
                      {"size_bytes", or_null(bytes)},
                      {"stored_at", bytes ? Json(fmt::format("{:%FT%TZ}", fmt::gmtime(entry.stored_at_s))) : Json()},
                      {"commit", text_or_null(entry.commit)},
                      {"folder", text_or_null(entry.folder)}});
  }
  console::print(to_ascii_text({{"models", models}}) + "\n");
}

void print_table(const std::vector<Entry>& entries) {
  std::size_t name_width = 4;
  for (const Entry& entry : entries) name_width = std::max(name_width, name_among(entries, entry).size());
  const auto row = [&](std::string_view name, std::string_view size, std::string_view stored) {
    console::print(fmt::format("{:<{}}  {:>9}  {}\n", name, name_width, size, stored));
  };
  row("NAME", "SIZE", "STORED");
  for (const Entry& entry : entries) {
    const std::optional<std::uint64_t> bytes = size_bytes(entry);
    row(name_among(entries, entry), bytes ? format_bytes(*bytes) : "-",
        bytes ? fmt::format("{:%F %R}", fmt::localtime(entry.stored_at_s))
              : fmt::format("{}: pull it again, or remove it", state_of(entry)));
  }
  if (entries.empty()) log::info("no model is stored; `candor pull OWNER/REPO` fetches one from Hugging Face");
}

}  // namespace

void list(Flags& flags) {
  bool json = false;
  flags.toggle("--json", "Print JSON", json);
  flags.parse();

  const std::vector<Entry> entries = store::read_entries();
  json ? print_json(entries) : print_table(entries);
  for (const Entry& entry : entries) {
    if (!entry.damage.empty()) log::notice(entry.damage);
  }
}

}  // namespace candor::cli
