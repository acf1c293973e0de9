#pragma once

#include <algorithm>
#include <ctime>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "text/jinja/call.h"

namespace candor::jinja {

// A filter, a test or a method.
struct Builtin {
  std::string_view name;
  Value (*apply)(const Value& subject, Call& call);
};

inline const Builtin* find_builtin(std::span<const Builtin> table, std::string_view name) {
  const auto found = std::find_if(table.begin(), table.end(), [&](const Builtin& entry) { return entry.name == name; });
  return found == table.end() ? nullptr : &*found;
}

// Each pays for its subject and its result, and refuses arguments that are left over.
Value apply_filter(std::string_view name, const Value& subject, Call& call);
bool apply_test(std::string_view name, const Value& subject, Call& call);
std::span<const Builtin> sequence_filters();

// Knows every method that Python has, so that `is defined` answers alike; calling an unsupported one is an error.
std::optional<Value> find_method(const Value& subject, std::string_view name);

// The functions that every template has. It owns the namespaces of one rendering, which may refer to each other.
class Globals {
 public:
  explicit Globals(const std::optional<std::tm>& now) : now_(now) {}
  Globals(const Globals&) = delete;
  Globals& operator=(const Globals&) = delete;
  ~Globals();

  std::optional<Value> find(std::string_view name);

 private:
  class Function;
  class Namespace;

  Value make_namespace(Call& call);

  std::optional<std::tm> now_;
  std::vector<std::shared_ptr<Namespace>> namespaces_;
};

}  // namespace candor::jinja
