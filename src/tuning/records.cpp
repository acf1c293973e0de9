#include "tuning/records.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "base/disk.h"
#include "base/environment.h"
#include "base/file.h"
#include "base/from_chars.h"
#include "base/strings.h"
#include "base/units.h"
#include "verify/verdict.h"

// The first line is the format and a hash of the rest. Each other is a fact, with tabs between its fields.
namespace candor::tuning {
namespace {

constexpr std::string_view format_name = "candor-tuning-1";
constexpr std::array<const char*, 4> state_names = {"unreached", "abandoned", "quick", "thorough"};

std::string first_line(std::string_view rest) { return fmt::format("{}\t{}\n", format_name, verify::hash_text(rest)); }

double parse_seconds(std::string_view text) {
  double seconds = 0;
  from_chars(text.data(), text.data() + text.size(), seconds);
  return seconds;
}

}  // namespace

const char* name_of(Record::State state) { return state_names.at(static_cast<std::size_t>(state)); }

std::filesystem::path Records::path_for(const std::string& setting) {
  return environment::cache_folder() / "tuning" / verify::hash_text(setting);
}

Records Records::read(const std::filesystem::path& path) {
  Records records;
  if (!file_bytes(path)) return records;
  const std::string text = read_file(path, 64 * MiB);
  const std::string_view rest = std::string_view(text).substr(text.find('\n') + 1);
  if (!text.starts_with(first_line(rest)))
    throw Error(fmt::format("{} is damaged or of another format", path.string()));
  for (const std::string_view line : split(rest, '\n')) {
    const std::vector<std::string_view> fields = split(line, '\t');
    if (fields.size() == 2 && fields[0] == "checked") records.checked.emplace(fields[1]);
    if (fields.size() == 2 && fields[0] == "under way") records.under_way = fields[1];
    if (fields.size() != 5) continue;
    const auto* const state = std::ranges::find(state_names, fields[0]);
    if (state == state_names.end()) continue;
    records.problems[std::string(fields[1])] = {static_cast<Record::State>(state - state_names.begin()),
                                                std::string(fields[2]), parse_seconds(fields[3]),
                                                parse_seconds(fields[4])};
  }
  return records;
}

void Records::write(const std::filesystem::path& path) const {
  std::string text;
  for (const auto& [problem, record] : problems) {
    text += fmt::format("{}\t{}\t{}\t{}\t{}\n", name_of(record.state), problem, record.winner, record.default_seconds,
                        record.winner_seconds);
  }
  for (const std::string& key : checked) text += fmt::format("checked\t{}\n", key);
  if (!under_way.empty()) text += fmt::format("under way\t{}\n", under_way);
  write_file(path, first_line(text) + text);
}

Winners Records::winners() const {
  Winners winners;
  for (const auto& [problem, record] : problems) {
    if (!record.winner.empty()) winners[problem] = record.winner;
  }
  return winners;
}

}  // namespace candor::tuning
