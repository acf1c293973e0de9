#include "formats/json.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/file.h"
#include "base/strings.h"
#include "base/units.h"
#include "formats/identify.h"

namespace candor {
namespace {

constexpr std::uint64_t max_file_bytes = 128 * MiB;
constexpr int max_depth = 32;

// A parsed value takes some fifty times the memory of its shortest spelling, so values are counted beforehand.
void check_size(std::string_view text, std::size_t max_values) {
  std::size_t values = 0;
  std::int64_t depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') in_string = !in_string;
    if (in_string) {
      if (c == '\\') ++i;
      continue;
    }
    const bool opens = c == '[' || c == '{';
    if (c == ']' || c == '}') --depth;
    if (opens && ++depth > max_depth) throw Error(fmt::format("it is nested more than {} levels deep", max_depth));
    if ((opens || c == ',') && ++values > max_values) {
      throw Error(fmt::format("it has more than the limit of {} values", max_values));
    }
  }
}

nlohmann::json parse_text(std::string_view text, char opening, std::size_t max_values) {
  if (!trim(without_byte_order_mark(text)).starts_with(opening)) {
    throw wrong_kind_of_file(std::as_bytes(std::span(text)), "JSON");
  }
  check_size(text, max_values);
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::parse_error& error) {
    if (error.byte > text.size()) throw Error("the JSON is truncated", "download the file again");
    const auto line = 1 + std::count(text.begin(), text.begin() + error.byte - 1, '\n');
    throw Error(fmt::format("line {} is not valid JSON", line), "correct it, or download the file again");
  } catch (const nlohmann::json::out_of_range&) {
    throw Error("it holds a number that is too large", "correct it, or download the file again");
  }
}

std::string dotted(std::string_view key) {
  const std::string quoted = quote(key);
  return "." + (quoted.size() == key.size() + 2 ? std::string(key) : quoted);
}

// The way from `from` down to `target`. Only errors need it, so it is searched for instead of carried along.
std::optional<std::string> find_place(const nlohmann::json& from, const nlohmann::json* target) {
  if (&from == target) return "";
  if (!from.is_structured()) return std::nullopt;
  std::size_t index = 0;
  for (auto child = from.begin(); child != from.end(); ++child, ++index) {
    if (const auto rest = find_place(*child, target)) {
      return (from.is_object() ? dotted(child.key()) : fmt::format("[{}]", index)) + *rest;
    }
  }
  return std::nullopt;
}

}  // namespace

struct Json::Document {
  Document(std::string file_name, nlohmann::json value) : name(std::move(file_name)), root(std::move(value)) {}

  std::string name;
  nlohmann::json root;
};

Json::Json(std::shared_ptr<const Document> document, const nlohmann::json* value, std::string absent_keys)
    : document_(std::move(document)), value_(value), absent_keys_(std::move(absent_keys)) {}

Json Json::parse(std::string_view text, std::string name, std::size_t max_values) {
  return parse_root(text, '{', std::move(name), max_values);
}

Json Json::parse_root(std::string_view text, char opening, std::string name, std::size_t max_values) {
  nlohmann::json root;
  try {
    root = parse_text(text, opening, max_values);
  } catch (const Error& error) {
    throw error.about(name);
  }
  const auto document = std::make_shared<const Document>(std::move(name), std::move(root));
  return {document, &document->root};
}

Json Json::read(const std::filesystem::path& path) { return parse(read_file(path, max_file_bytes), path.string()); }

Json Json::read_optional(const std::filesystem::path& path) {
  if (is_listed(path)) return read(path);
  const auto document = std::make_shared<const Document>(path.string(), nullptr);
  return {document, &document->root};
}

std::vector<Json> Json::read_optional_list(const std::filesystem::path& path) {
  if (!is_listed(path)) return {};
  return parse_root(read_file(path, max_file_bytes), '[', path.string(), default_max_values).items();
}

Json::operator bool() const { return absent_keys_.empty() && !value_->is_null(); }
bool Json::is_string() const { return *this && value_->is_string(); }
bool Json::is_list() const { return *this && value_->is_array(); }

void Json::expect(bool is_right_kind, std::string_view kind) const {
  if (!*this) throw error("is missing");
  if (!is_right_kind) throw error(fmt::format("is not {}", kind));
}

Json Json::operator[](std::string_view key) const {
  if (*this) {
    expect(value_->is_object(), "an object");
    if (const auto found = value_->find(key); found != value_->end()) return {document_, &*found};
  }
  return {document_, value_, fmt::format("{}.{}", absent_keys_, key)};
}

std::vector<std::pair<std::string_view, Json>> Json::members() const {
  std::vector<std::pair<std::string_view, Json>> all;
  if (!*this) return all;
  expect(value_->is_object(), "an object");
  all.reserve(value_->size());
  for (auto member = value_->begin(); member != value_->end(); ++member) {
    all.emplace_back(member.key(), Json(document_, &*member));
  }
  return all;
}

std::vector<Json> Json::items() const {
  std::vector<Json> all;
  if (!*this) return all;
  expect(value_->is_array(), "a list");
  all.reserve(value_->size());
  for (const nlohmann::json& item : *value_) all.push_back({document_, &item});
  return all;
}

std::string_view Json::string() const {
  expect(value_->is_string(), "a string");
  return value_->get_ref<const std::string&>();
}

std::uint64_t Json::count(std::uint64_t lowest, std::uint64_t highest) const {
  // Every count in these files is below 2^53, so a double holds it, and 4096.0 is as good as 4096.
  const double value = number();
  if (value < static_cast<double>(lowest) || value > static_cast<double>(highest) || value != std::floor(value)) {
    throw error(fmt::format("is {}, not a whole number from {} to {}", value, lowest, highest));
  }
  return static_cast<std::uint64_t>(value);
}

double Json::number() const {
  expect(value_->is_number(), "a number");
  const auto value = value_->get<double>();
  if (std::fabs(value) > std::numeric_limits<float>::max()) throw error(fmt::format("is {}, which is absurd", value));
  return value;
}

bool Json::flag_or(bool fallback) const {
  if (!*this) return fallback;
  expect(value_->is_boolean(), "true or false");
  return value_->get<bool>();
}

Error Json::error(std::string_view problem, const std::string& remedy) const {
  const std::string place = find_place(document_->root, value_).value_or("") + absent_keys_;
  return Error(fmt::format("{}: {} {}", document_->name, place.empty() ? "it" : place.substr(1), problem), remedy);
}

}  // namespace candor
