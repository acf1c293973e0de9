#include "text/jinja/call.h"

#include <algorithm>

namespace candor::jinja {

void Budget::fail() const { throw Error(fmt::format("rendering takes more than the limit of {} steps", max_steps_)); }

Error unsupported(std::string_view what) { return Error(fmt::format("{} is not supported", what)); }

std::optional<Value> Call::take_optional(std::string_view name) {
  const Value* value = nullptr;
  if (positional_taken_ < positional_.size()) {
    value = &positional_[positional_taken_++];
  } else {
    value = keywords_.find_name(name);
    if (value == nullptr) return std::nullopt;
    keywords_taken_.push_back(value);
  }
  budget_->spend_on(*value);
  return *value;
}

Value Call::take(std::string_view name) {
  if (auto value = take_optional(name)) return *value;
  throw Error(fmt::format("the argument {} is missing", quote(name)));
}

List Call::take_positional() {
  List rest(positional_.begin() + static_cast<std::ptrdiff_t>(positional_taken_), positional_.end());
  positional_taken_ = positional_.size();
  return rest;
}

Dict Call::take_keywords() {
  Dict rest;
  for (const Dict::Entry& entry : keywords_.entries()) {
    if (std::find(keywords_taken_.begin(), keywords_taken_.end(), &entry.second) == keywords_taken_.end()) {
      rest.set(entry.first, entry.second);
    }
  }
  keywords_ = {};
  keywords_taken_.clear();
  return rest;
}

void Call::finish() const {
  if (positional_taken_ < positional_.size()) throw Error("there are too many arguments");
  if (keywords_taken_.size() == keywords_.entries().size()) return;
  for (const Dict::Entry& entry : keywords_.entries()) {
    if (std::find(keywords_taken_.begin(), keywords_taken_.end(), &entry.second) == keywords_taken_.end()) {
      throw Error(fmt::format("the argument {} is unexpected", quote(entry.first.view())));
    }
  }
}

void Object::assign(const Value& /*name*/, const Value& /*value*/) {
  throw Error(fmt::format("expected a namespace, not a value of type {}", type_name()));
}

Value Object::call(Call& /*call*/) { throw Error(fmt::format("a value of type {} cannot be called", type_name())); }

}  // namespace candor::jinja
