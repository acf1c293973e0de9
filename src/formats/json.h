#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace candor {

// A read-only place in one of a model's JSON files. Absent and null are the same, as they are to the Python that
// writes these files, and every error names the file and the place: `config.json: rope_scaling.factor is missing`.
class Json {
 public:
  // The largest tokenizers have about 2 million values in 35 MiB.
  static constexpr std::size_t default_max_values = 1 << 23;

  // `text` holds an object, after an optional byte-order mark. `name` is for errors.
  static Json parse(std::string_view text, std::string name, std::size_t max_values = default_max_values);
  static Json read(const std::filesystem::path& path);
  // An absent file is an absent value.
  static Json read_optional(const std::filesystem::path& path);
  // The items of a file that holds a list; an absent file has none.
  static std::vector<Json> read_optional_list(const std::filesystem::path& path);

  explicit operator bool() const;
  bool is_string() const;
  bool is_list() const;

  // What is absent has no members and no items.
  Json operator[](std::string_view key) const;
  std::vector<std::pair<std::string_view, Json>> members() const;
  std::vector<Json> items() const;

  // A value of another kind is an error, and so is an absent one unless there is a fallback. Strings live as long as
  // any Json of their file.
  std::string_view string() const;
  std::uint64_t count(std::uint64_t lowest, std::uint64_t highest) const;
  double number() const;  // Within a float's range.
  std::string_view string_or(std::string_view fallback) const { return *this ? string() : fallback; }
  double number_or(double fallback) const { return *this ? number() : fallback; }
  bool flag_or(bool fallback) const;

  // "<file>: <place> <problem>".
  Error error(std::string_view problem, const std::string& remedy = {}) const;

 private:
  struct Document;

  Json(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string absent_keys = {});
  static Json parse_root(std::string_view text, char opening, std::string name, std::size_t max_values);
  void expect(bool is_right_kind, std::string_view kind) const;

  std::shared_ptr<const Document> document_;
  const nlohmann::json* value_;  // If `absent_keys_` is not empty, the last value on the way that exists.
  std::string absent_keys_;      // Each after a dot.
};

}  // namespace candor
