#include "text/jinja/access.h"

#include <algorithm>

#include "text/jinja/builtins.h"
#include "text/jinja/strings.h"

namespace candor::jinja {
namespace {

Value missing(const Value& value, std::string_view name) {
  return Value::undefined(fmt::format("the {} has no {}", value.type_name(), quote(name)));
}

std::optional<Value> find_attribute(const Value& value, std::string_view name) {
  return value.is(Kind::object) ? value.object().attribute(name) : find_method(value, name);
}

// The indices first, first + step and so on, `count` of them.
struct Selection {
  std::int64_t first;
  std::int64_t step;
  std::int64_t count;
};

Selection select(std::size_t item_count, const Value& start, const Value& stop, const Value& step_value) {
  const auto size = static_cast<std::int64_t>(item_count);
  const std::int64_t step = step_value.is(Kind::none) ? 1 : std::clamp(step_value.integer(), -size - 1, size + 1);
  if (step == 0) throw Error("the step of a slice is zero");
  const std::int64_t lowest = step < 0 ? -1 : 0;
  const std::int64_t highest = lowest + size;
  const auto bound = [&](const Value& index, std::int64_t fallback) {
    if (index.is(Kind::none)) return fallback;
    return std::clamp(index.integer() + (index.integer() < 0 ? size : 0), lowest, highest);
  };
  const std::int64_t first = bound(start, step < 0 ? highest : lowest);
  const std::int64_t distance = bound(stop, step < 0 ? lowest : highest) - first;
  return {first, step, std::max<std::int64_t>(0, (distance + step + (step < 0 ? 1 : -1)) / step)};
}

std::size_t skip_characters(std::string_view text, std::size_t offset, std::int64_t count) {
  for (; count > 0; --count) offset += first_character(text.substr(offset)).bytes;
  return offset;
}

Value pick(const Value& value, const Selection& selection, Budget& budget) {
  if (value.is(Kind::string) && selection.step == 1) {
    const std::size_t begin = skip_characters(value.view(), 0, selection.first);
    return Value(value.text().slice(begin, skip_characters(value.view(), begin, selection.count)))
        .with_markup(value.is_markup());
  }
  const Value all = value.is(Kind::string) ? Value(characters(value.text(), budget)) : value;
  budget.spend(selection.count);
  List items;
  for (std::int64_t i = 0; i < selection.count; ++i) items.push_back(all.items()[selection.first + i * selection.step]);
  if (value.is(Kind::string)) return Value(join(items, {}, budget)).with_markup(value.is_markup());
  return {std::move(items), value.kind()};
}

}  // namespace

Value get_attribute(const Value& value, std::string_view name) {
  if (value.is(Kind::undefined)) value.fail_as_not("something with attributes");
  if (auto attribute = find_attribute(value, name)) return *attribute;
  const Value* item = value.is(Kind::dict) ? value.dict().find_name(name) : nullptr;
  return item != nullptr ? *item : missing(value, name);
}

Value get_item(const Value& value, const Value& key, Budget& budget) {
  budget.spend_on(key);
  if (value.is(Kind::undefined)) value.fail_as_not("something with items");
  if (const Value* item = value.is(Kind::dict) ? value.dict().find(key) : nullptr) return *item;
  if (key.is(Kind::string)) return get_attribute(value, key.view());
  if (!key.is_whole()) return missing(value, key.type_name());
  if (value.is_indexed() || value.is(Kind::string)) {
    budget.spend_on(value);
    const auto size = static_cast<std::int64_t>(length(value));
    const std::int64_t index = key.integer() + (key.integer() < 0 ? size : 0);
    if (index >= 0 && index < size)
      return value.is_indexed() ? value.items()[index] : pick(value, {index, 1, 1}, budget);
  }
  return Value::undefined(fmt::format("the {} has no item {}", value.type_name(), key.integer()));
}

Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step, Budget& budget) {
  if (!value.is_indexed() && !value.is(Kind::string)) value.fail_as_not("a list or a string");
  budget.spend_on(value);
  return pick(value, select(length(value), start, stop, step), budget);
}

std::size_t length(const Value& value) {
  if (value.is(Kind::undefined)) return 0;
  if (value.is(Kind::string)) return count_characters(value.view());
  if (value.is(Kind::dict)) return value.dict().entries().size();
  if (!value.has_items() || value.is(Kind::generator)) value.fail_as_not("something with a length");
  return value.items().size();
}

List iterate(const Value& value, Budget& budget) {
  if (value.is(Kind::string)) return characters(value.text(), budget);
  List items;
  if (value.is(Kind::dict)) {
    for (const Dict::Entry& entry : value.dict().entries()) items.push_back(entry.first);
  } else if (!value.is(Kind::undefined)) {
    items = value.items();
  }
  budget.spend(items.size());
  return items;
}

List pairs(const Dict& dict, Budget& budget) {
  budget.spend(4 * dict.entries().size());
  List items;
  for (const auto& [key, value] : dict.entries()) items.emplace_back(List{key, value}, Kind::tuple);
  return items;
}

}  // namespace candor::jinja
