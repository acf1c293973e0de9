#pragma once

#include <map>
#include <memory>
#include <string_view>

#include "text/jinja/builtins.h"
#include "text/jinja/nesting.h"
#include "text/jinja/syntax.h"
#include "text/jinja/template.h"

namespace candor::jinja {

// One rendering of a template.
class Interpreter {
 public:
  Interpreter(const Dict& variables, const RenderOptions& options)
      : variables_(variables), budget_(options.max_steps), globals_(options.now) {}

  MarkedText render(const Block& root);

 private:
  static constexpr int max_depth = 1000;  // Of expressions, blocks and macro calls together.

  // The variables of the template, of one round of a loop or of one call. Only the code that runs it owns it.
  struct Scope {
    const Scope* outer;
    std::map<std::string_view, Value> variables;
  };
  using ScopeOwner = std::shared_ptr<Scope>;

  enum class Flow { onward, break_loop, continue_loop };
  class Macro;

  [[nodiscard]] Nesting nest() { return {depth_, max_depth, "macros and expressions are nested"}; }

  // Statements, in interpreter.cpp.
  ScopeOwner open_scope(const Block& block, const Scope* outer);
  MarkedText capture(const Block& block, const ScopeOwner& scope);
  Flow run(const Block& block, const ScopeOwner& scope, MarkedText& out);
  Flow run(const Statement& statement, const ScopeOwner& scope, MarkedText& out);
  Flow run_loop(const Statement& statement, const ScopeOwner& scope, MarkedText& out);
  void assign(const Expression& target, const Value& value, Scope& scope);

  // Expressions, in expressions.cpp.
  Value evaluate(const Expression& expression, const Scope& scope);
  Value evaluate_lazily(const Expression& expression, const Scope& scope);
  Value apply(const Expression& expression, List operands);
  Value apply_call(const Expression& expression, List operands);
  Value look_up(std::string_view name, const Scope& scope);

  const Dict& variables_;
  Budget budget_;
  Globals globals_;
  int depth_ = 0;
  int line_ = 1;  // Of what is running, for an error.
};

}  // namespace candor::jinja
