#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

namespace candor::cli {

using Json = nlohmann::ordered_json;

// What is unknown is null.
template <class Value, class Result = Json>
Result or_null(const std::optional<Value>& value) {
  return value ? Result(*value) : Result();
}

// On one line, unless `indent` is given. Bytes that are not UTF-8, as in a path or part of a character, become U+FFFD.
std::string to_text(const Json& json, int indent = -1);

// Indented, with all but ASCII escaped, so that no text from a file can steer a terminal.
std::string to_ascii_text(const Json& json);

}  // namespace candor::cli
