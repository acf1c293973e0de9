#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "text/marked_text.h"

namespace candor::jinja {

class Dict;
class Object;
class Value;
using List = std::vector<Value>;

// Python's types, as far as a template can tell them apart.
enum class Kind : std::uint8_t {
  undefined,
  none,
  boolean,
  integer,
  real,
  string,
  list,
  tuple,
  range,
  view,       // What a dict's items(), keys() and values() return.
  generator,  // What map, select and their like return: always true, without a length, and good for one use.
  dict,
  object,  // A namespace, a loop or something to call.
};

// Immutable, and cheap to copy. Asking for the content of another kind is an Error.
class Value {
 public:
  static constexpr int max_depth = 128;  // Of values within values. It bounds every recursion over them.

  Value() = default;
  Value(std::nullptr_t) : kind_(Kind::none) {}
  Value(bool flag) : kind_(Kind::boolean), number_(flag ? 1 : 0) {}
  Value(int number) : Value(std::int64_t{number}) {}
  Value(std::int64_t number) : kind_(Kind::integer), number_(number) {}
  Value(std::size_t count) : Value(static_cast<std::int64_t>(count)) {}
  Value(double number);
  // A plain string counts as text from a message, so that trust is never given by accident.
  Value(const char* text) : Value(MarkedText(text, Origin::message)) {}
  Value(const std::string& text) : Value(MarkedText(text, Origin::message)) {}
  Value(MarkedText text);
  Value(List items, Kind kind = Kind::list);
  Value(Dict dict);
  explicit Value(const std::shared_ptr<Object>& object);

  static Value template_text(std::string_view text) { return MarkedText(text, Origin::chat_template); }
  // `problem` is the message of the error that using the value raises.
  static Value undefined(std::string problem);

  Kind kind() const { return kind_; }
  bool is(Kind kind) const { return kind_ == kind; }
  bool is_whole() const { return is(Kind::boolean) || is(Kind::integer); }
  bool is_number() const { return is_whole() || is(Kind::real); }
  bool is_indexed() const { return kind_ >= Kind::list && kind_ <= Kind::range; }
  bool has_items() const { return kind_ >= Kind::list && kind_ <= Kind::generator; }
  std::string_view type_name() const;
  int depth() const { return depth_; }

  // A string that went through `safe`. Python escapes HTML in whatever is added to one.
  bool is_markup() const { return markup_; }
  Value with_markup(bool markup) const;

  bool truthy() const;
  std::int64_t integer() const;
  double real() const;  // Of any number.
  const MarkedText& text() const;
  std::string_view view() const { return text().view(); }
  const List& items() const;  // Uses up a generator.
  const Dict& dict() const;
  Object& object() const;

  [[noreturn]] void fail_as_not(std::string_view expected) const;

 private:
  void contain(int depth);

  Kind kind_ = Kind::undefined;
  bool markup_ = false;
  int depth_ = 0;
  std::int64_t number_ = 0;  // Or the bits of a real.
  std::shared_ptr<void> content_;
};

// Keeps the order of insertion. Keys are strings or integers.
class Dict {
 public:
  using Entry = std::pair<Value, Value>;

  Dict() = default;
  Dict(std::initializer_list<Entry> entries);

  void set(const Value& key, Value value);
  const Value* find(const Value& key) const;
  const Value* find_name(std::string_view name) const;
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  std::vector<Entry> entries_;
  std::map<std::string_view, std::size_t> by_name_;  // The views are of the keys' shared, immutable text.
  std::map<std::int64_t, std::size_t> by_number_;
};

}  // namespace candor::jinja
