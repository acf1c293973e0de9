#pragma once

#include <string_view>

#include "text/jinja/budget.h"

// Looking into values, by the rules of Jinja's sandbox: what is not there is undefined.
namespace candor::jinja {

// value.name prefers a method to an item, and value[key] an item to a method.
Value get_attribute(const Value& value, std::string_view name);
Value get_item(const Value& value, const Value& key, Budget& budget);
// An absent bound is none.
Value get_slice(const Value& value, const Value& start, const Value& stop, const Value& step, Budget& budget);

std::size_t length(const Value& value);
// What a for loop would visit.
List iterate(const Value& value, Budget& budget);
// (key, value) tuples.
List pairs(const Dict& dict, Budget& budget);

}  // namespace candor::jinja
