#include "server/json.h"

#include <fmt/chrono.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "base/error.h"
#include "base/units.h"
#include "server/http.h"

namespace candor::server {
namespace {

constexpr std::uint64_t max_body_bytes = 32 * MiB;
constexpr std::size_t max_depth = 128;
constexpr std::size_t max_values = 2'000'000;

// The library's own builder has no limits, and takes time quadratic in the size of an ordered object.
class LimitedBuilder final : public Json::json_sax_t {
 public:
  explicit LimitedBuilder(std::string subject) : subject_(std::move(subject)), open_(1) {}
  Json take() { return std::move(open_[0].values[0]); }

  bool null() override { return add(nullptr); }
  bool boolean(bool value) override { return add(value); }
  bool number_integer(std::int64_t value) override { return add(value); }
  bool number_unsigned(std::uint64_t value) override { return add(value); }
  bool number_float(double value, const std::string& /*spelling*/) override { return add(value); }
  bool string(std::string& value) override { return add(std::move(value)); }
  bool binary(Json::binary_t& /*value*/) override { return false; }
  bool start_object(std::size_t /*size*/) override { return open(); }
  bool start_array(std::size_t /*size*/) override { return open(); }
  bool end_array() override { return add(close().values); }

  bool key(std::string& name) override {
    open_.back().keys.push_back(std::move(name));
    return true;
  }

  bool end_object() override {
    Container closed = close();
    Json::object_t object;
    object.reserve(closed.keys.size());
    std::unordered_map<std::string_view, Json*> places;
    for (std::size_t i = 0; i < closed.keys.size(); ++i) {
      Json*& place = places[closed.keys[i]];
      if (!place) place = &object.emplace_back(closed.keys[i], nullptr).second;
      *place = std::move(closed.values[i]);
    }
    return add(std::move(object));
  }

  bool parse_error(std::size_t position, const std::string& token, const Json::exception& /*error*/) override {
    constexpr std::size_t shown_bytes = 40;
    throw Error(fmt::format("{} is not valid JSON: the fault is at byte {}, after {}", subject_, position,
                            quote(token.substr(token.size() - std::min(token.size(), shown_bytes)))));
  }

 private:
  struct Container {
    std::vector<std::string> keys;
    Json::array_t values;
  };

  bool add(Json value) {
    if (++count_ > max_values) throw Error(fmt::format("{} has more than {} JSON values", subject_, max_values));
    open_.back().values.push_back(std::move(value));
    return true;
  }

  bool open() {
    if (open_.size() > max_depth) throw Error(fmt::format("{} is nested more than {} deep", subject_, max_depth));
    open_.emplace_back();
    return true;
  }

  Container close() {
    Container closed = std::move(open_.back());
    open_.pop_back();
    return closed;
  }

  std::string subject_;
  std::vector<Container> open_;
  std::size_t count_ = 0;
};

std::string_view kind_of(const Json& value) {
  if (value.is_string()) return "a string";
  if (value.is_number()) return "a number";
  if (value.is_boolean()) return "a boolean";
  return value.is_array() ? "a list" : "an object";
}

}  // namespace

std::string to_text(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

Field Field::parse(std::string_view text, const std::string& name) {
  LimitedBuilder builder(Field(nullptr, name).name());
  Json::sax_parse(text, &builder);
  return {std::make_shared<const Json>(builder.take()), name};
}

Field::operator bool() const { return !json().is_null(); }
bool Field::is_string() const { return json().is_string(); }
bool Field::is_number() const { return json().is_number(); }
bool Field::is_boolean() const { return json().is_boolean(); }
bool Field::is_list() const { return json().is_array(); }
bool Field::is_object() const { return json().is_object(); }

Field Field::operator[](std::string_view key) const {
  std::string path = fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key);
  if (*this) {
    expect(is_object(), "an object");
    for (const auto& [name, value] : value_->get_ref<const Json::object_t&>()) {
      if (name == key) return {{value_, &value}, std::move(path)};
    }
  }
  return {nullptr, std::move(path)};
}

std::vector<Field> Field::items() const {
  std::vector<Field> items;
  if (!*this) return items;
  expect(is_list(), "a list");
  for (const Json& value : *value_) items.push_back({{value_, &value}, fmt::format("{}[{}]", path_, items.size())});
  return items;
}

std::vector<std::pair<std::string, Field>> Field::members() const {
  constexpr std::size_t max_named_bytes = 100;
  std::vector<std::pair<std::string, Field>> members;
  if (!*this) return members;
  expect(is_object(), "an object");
  for (const auto& [key, value] : value_->get_ref<const Json::object_t&>()) {
    const std::string path = fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key.substr(0, max_named_bytes));
    members.emplace_back(key, Field({value_, &value}, path));
  }
  return members;
}

template <class Value>
Value Field::as() const {
  if constexpr (std::is_same_v<Value, std::string>) {
    expect(is_string(), "a string");
  } else if constexpr (std::is_same_v<Value, bool>) {
    expect(is_boolean(), "true or false");
  } else {
    expect(is_number(), "a number");
    using Limits = std::numeric_limits<Value>;
    const auto number = value_->get<long double>();
    if (Limits::is_integer && number != std::floor(number)) refuse("must be a whole number, not " + dump());
    // Where long double is a double, the largest 64-bit integer rounds up to the first that is too large.
    const auto most = static_cast<long double>(Limits::max());
    if (number < Limits::lowest() || (Limits::is_integer ? number >= most + 1 : number > most)) {
      refuse(fmt::format("must be from {} to {}, not {}", Limits::lowest(), Limits::max(), dump()));
    }
  }
  return value_->get<Value>();
}

template std::string Field::as() const;
template bool Field::as() const;
template float Field::as() const;
template double Field::as() const;
template std::int32_t Field::as() const;
template std::uint32_t Field::as() const;
template std::int64_t Field::as() const;

std::vector<std::string> Field::texts() const {
  if (is_string()) return {text()};
  if (*this) expect(is_list(), "a string or a list of strings");
  std::vector<std::string> texts;
  for (const Field& item : items()) texts.push_back(item.as<std::string>());
  return texts;
}

const Json& Field::json() const {
  static const Json absent;
  return value_ ? *value_ : absent;
}

std::string Field::dump() const { return *this ? to_text(*value_) : std::string(); }
std::string Field::name() const { return path_.empty() ? "the request's body" : path_; }

void Field::refuse(std::string_view problem, const std::string& remedy) const {
  throw Error(fmt::format("{} {}", name(), problem), remedy);
}

void Field::expect(bool holds, std::string_view type) const {
  if (!*this) refuse("is required");
  if (!holds) refuse(fmt::format("must be {}, not {}", type, kind_of(*value_)));
}

Field read_json(Exchange& exchange) {
  std::string text;
  exchange.read_body(max_body_bytes, [&](std::span<const std::byte> piece) {
    text.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  });
  if (text.empty()) throw Error("the request has no body", "send a JSON object");
  Field body = Field::parse(text, "");
  if (!body.is_object()) body.refuse("must be a JSON object");
  return body;
}

void respond_json(Exchange& exchange, const Json& json, int status) {
  exchange.respond(status, "application/json; charset=utf-8", to_text(json));
}

void write_json_line(Exchange& exchange, const Json& json) {
  if (!exchange.is_streaming()) exchange.begin_stream("application/x-ndjson");
  exchange.write(to_text(json) + "\n");
}

std::string timestamp(std::chrono::system_clock::time_point time) {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  const auto fraction = std::chrono::duration_cast<std::chrono::microseconds>(time - seconds);
  return fmt::format("{:%FT%T}.{:06}Z", fmt::gmtime(std::chrono::system_clock::to_time_t(seconds)), fraction.count());
}

}  // namespace candor::server
