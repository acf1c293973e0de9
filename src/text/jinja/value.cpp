#include "text/jinja/value.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "text/jinja/call.h"

namespace candor::jinja {
namespace {

struct Items {
  List list;
  bool used = false;
};

}  // namespace

Value::Value(double number) : kind_(Kind::real), number_(std::bit_cast<std::int64_t>(number)) {}

Value::Value(MarkedText text) : kind_(Kind::string), content_(std::make_shared<MarkedText>(std::move(text))) {}

Value::Value(List items, Kind kind) : kind_(kind) {
  for (const Value& item : items) contain(item.depth_);
  content_ = std::make_shared<Items>(Items{std::move(items)});
}

Value::Value(Dict dict) : kind_(Kind::dict) {
  for (const Dict::Entry& entry : dict.entries()) contain(entry.second.depth_);
  content_ = std::make_shared<Dict>(std::move(dict));
}

Value::Value(const std::shared_ptr<Object>& object) : kind_(Kind::object), content_(object) {
  contain(object->depth());
}

void Value::contain(int depth) {
  if (depth >= max_depth) throw Error(fmt::format("values are nested deeper than the limit of {}", max_depth));
  depth_ = std::max(depth_, depth + 1);
}

Value Value::undefined(std::string problem) {
  Value value;
  value.content_ = std::make_shared<std::string>(std::move(problem));
  return value;
}

std::string_view Value::type_name() const {
  constexpr std::array names = {"undefined", "none",  "boolean", "integer",   "float",     "string",
                                "list",      "tuple", "range",   "dict view", "generator", "dict"};
  return is(Kind::object) ? object().type_name() : names.at(static_cast<std::size_t>(kind_));
}

Value Value::with_markup(bool markup) const {
  Value value = *this;
  value.markup_ = markup;
  return value;
}

bool Value::truthy() const {
  if (is_number()) return real() != 0;
  if (is(Kind::string)) return !view().empty();
  if (is(Kind::dict)) return !dict().entries().empty();
  if (is(Kind::generator) || is(Kind::object)) return true;
  return has_items() && !items().empty();
}

std::int64_t Value::integer() const {
  if (!is_whole()) fail_as_not("an integer");
  return number_;
}

double Value::real() const {
  if (!is_number()) fail_as_not("a number");
  return is(Kind::real) ? std::bit_cast<double>(number_) : static_cast<double>(number_);
}

const MarkedText& Value::text() const {
  if (!is(Kind::string)) fail_as_not("a string");
  return *static_cast<const MarkedText*>(content_.get());
}

const List& Value::items() const {
  if (!has_items()) fail_as_not("a list");
  auto& items = *static_cast<Items*>(content_.get());
  if (is(Kind::generator) && std::exchange(items.used, true))
    throw unsupported("using a generator twice, without `| list`,");
  return items.list;
}

const Dict& Value::dict() const {
  if (!is(Kind::dict)) fail_as_not("a dict");
  return *static_cast<const Dict*>(content_.get());
}

Object& Value::object() const {
  if (!is(Kind::object)) fail_as_not("a function or a namespace");
  return *static_cast<Object*>(content_.get());
}

void Value::fail_as_not(std::string_view expected) const {
  if (is(Kind::undefined) && content_) throw Error(*static_cast<const std::string*>(content_.get()));
  throw Error(fmt::format("expected {}, not a value of type {}", expected, type_name()));
}

Dict::Dict(std::initializer_list<Entry> entries) {
  for (const Entry& entry : entries) set(entry.first, entry.second);
}

void Dict::set(const Value& key, Value value) {
  if (!key.is(Kind::string) && !key.is(Kind::integer))
    throw unsupported(fmt::format("a key of type {}", key.type_name()));
  const std::size_t index = key.is(Kind::string) ? by_name_.try_emplace(key.view(), entries_.size()).first->second
                                                 : by_number_.try_emplace(key.integer(), entries_.size()).first->second;
  if (index == entries_.size()) entries_.emplace_back(key, Value());
  entries_[index].second = std::move(value);
}

const Value* Dict::find(const Value& key) const {
  if (key.is(Kind::string)) return find_name(key.view());
  const bool is_whole_real =
      key.is(Kind::real) && std::fabs(key.real()) < 0x1p63 && key.real() == std::trunc(key.real());
  if (!key.is_whole() && !is_whole_real) return nullptr;
  const auto found = by_number_.find(is_whole_real ? static_cast<std::int64_t>(key.real()) : key.integer());
  return found == by_number_.end() ? nullptr : &entries_[found->second].second;
}

const Value* Dict::find_name(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &entries_[found->second].second;
}

}  // namespace candor::jinja
