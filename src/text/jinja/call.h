#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "text/jinja/budget.h"
#include "text/jinja/value.h"

namespace candor::jinja {

// "<what> is not supported": valid Jinja that this engine will not guess at.
Error unsupported(std::string_view what);

// The arguments of a filter, test, method or function, which takes its parameters one after another.
class Call {
 public:
  Call(Budget& budget, List positional, Dict keywords = {})
      : budget_(&budget), positional_(std::move(positional)), keywords_(std::move(keywords)) {}

  Budget& budget() const { return *budget_; }

  // The next positional argument, or else the one with that keyword.
  std::optional<Value> take_optional(std::string_view name);
  Value take(std::string_view name);
  Value take(std::string_view name, const Value& fallback) { return take_optional(name).value_or(fallback); }
  List take_positional();
  Dict take_keywords();
  // An argument that nothing took is an error.
  void finish() const;

 private:
  Budget* budget_;
  List positional_;
  Dict keywords_;
  std::size_t positional_taken_ = 0;
  std::vector<const Value*> keywords_taken_;
};

// A value with behaviour: a namespace, a loop, a macro or a function.
class Object {
 public:
  virtual ~Object() = default;

  virtual std::string_view type_name() const = 0;
  virtual std::optional<Value> attribute(std::string_view /*name*/) { return std::nullopt; }
  virtual void assign(const Value& name, const Value& value);
  virtual bool is_callable() const { return false; }
  virtual Value call(Call& call);
  // Of the values that it keeps alive.
  virtual int depth() const { return 0; }
};

}  // namespace candor::jinja
