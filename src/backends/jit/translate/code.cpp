#include "backends/jit/translate/code.h"

#include <fmt/format.h>

#include <array>
#include <utility>

namespace candor::jit {

Scalar Code::compute(Kind kind, std::string format, Value operands) {
  const Scalar result = declare(kind);
  variables_.back().definition = end();
  statements_.push_back({std::move(format), std::move(operands), result.variable});
  return result;
}

void Code::perform(std::string format, Value operands) {
  statements_.push_back({std::move(format), std::move(operands)});
}

Value Code::operands_of(const Scalar& scalar, std::string_view format) const {
  const Place place = variables_[scalar.variable].definition;
  return scalar.bits == 0 && place < end() && statements_[place].format == format ? statements_[place].operands
                                                                                  : Value();
}

Scalar Code::declare(Kind kind) {
  variables_.push_back({kind});
  return {static_cast<std::uint32_t>(variables_.size() - 1), 0, kind};
}

Scalar Code::declare_outside(Kind kind) {
  const Scalar scalar = declare(kind);
  variables_.back().is_outside = true;
  return scalar;
}

Code::Place Code::jump_if(const Scalar& condition) {
  statements_.push_back({.operands = {condition}, .is_jump = true});
  return end() - 1;
}

void Code::aim(Place jump, std::string statement) { statements_[jump].format = std::move(statement); }

void Code::assign_on(Place jump, const Scalar& variable, const Scalar& value) {
  statements_[jump].assignments.emplace_back(variable, value.as(variable.kind));
}

bool Code::fall_through(Place jump) {
  if (jump + 1 != end() || !statements_[jump].operands.front().is_constant()) return false;
  statements_.pop_back();
  return true;
}

void Code::find_used() {
  std::vector<std::vector<std::uint32_t>> sources(variables_.size());
  for (const Statement& statement : statements_) {
    for (const Scalar& operand : statement.operands) sources[statement.result].push_back(operand.variable);
    for (const auto& [variable, value] : statement.assignments) sources[variable.variable].push_back(value.variable);
  }
  // Statements without a result count as the sources of variable 0.
  for (std::vector<std::uint32_t> open = {0}; !open.empty();) {
    const std::uint32_t variable = open.back();
    open.pop_back();
    if (!std::exchange(variables_[variable].is_used, true))
      open.insert(open.end(), sources[variable].begin(), sources[variable].end());
  }
}

std::string Code::text_of(const Scalar& scalar) const {
  std::string text = scalar.is_constant() ? fmt::format("{}u", scalar.bits) : fmt::format("v{}", scalar.variable);
  Kind kind = variables_[scalar.variable].kind;
  if (kind == Kind::real && (scalar.kind != Kind::real || scalar.bits != 0)) {
    text = "AS_WORD(" + text + ")";
    kind = Kind::word;
  }
  if (!scalar.is_constant() && scalar.bits != 0) text = fmt::format("({} + {}u)", text, scalar.bits);
  return kind == Kind::word && scalar.kind == Kind::real ? "AS_REAL(" + text + ")" : text;
}

std::string Code::text_of(const Statement& statement) const {
  std::string text;
  if (statement.is_jump) {
    for (const auto& [variable, value] : statement.assignments) {
      if (is_used(variable)) text += text_of(variable) + " = " + text_of(value) + "; ";
    }
    const Scalar& condition = statement.operands.front();
    text += statement.format;
    return condition.is_constant() ? text : fmt::format("if ({}) {{ {} }}", text_of(condition), text);
  }
  std::size_t from = 0;
  for (const Scalar& operand : statement.operands) {
    const std::size_t hole = statement.format.find("{}", from);
    text.append(statement.format, from, hole - from) += text_of(operand);
    from = hole + 2;
  }
  text.append(statement.format, from);
  return statement.result == 0 ? text : fmt::format("v{} = {};", statement.result, text);
}

// All at the top, because C++ lets no goto pass a declaration.
std::string Code::declarations() const {
  constexpr std::array names = {"Word", "float", "Address", "Pair", "Quad", "RealSums", "IntegerSums"};
  std::array<std::string, names.size()> lists;
  for (std::size_t index = 1; index < variables_.size(); ++index) {
    const Variable& variable = variables_[index];
    if (variable.is_used && !variable.is_outside)
      lists.at(static_cast<std::size_t>(variable.kind)) += fmt::format("{}v{},", index % 16 == 0 ? "\n" : " ", index);
  }
  std::string text;
  for (std::size_t kind = 0; kind < lists.size(); ++kind) {
    if (!lists[kind].empty()) text += names[kind] + lists[kind].substr(0, lists[kind].size() - 1) + ";\n";
  }
  return text;
}

std::string Code::finish() {
  find_used();
  std::string text = declarations();
  for (const Statement& statement : statements_) {
    if (variables_[statement.result].is_used) text += text_of(statement) + "\n";
  }
  return text;
}

}  // namespace candor::jit
