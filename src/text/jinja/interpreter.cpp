#include "text/jinja/interpreter.h"

#include "text/jinja/access.h"
#include "text/jinja/lexer.h"
#include "text/jinja/loop.h"
#include "text/jinja/print.h"

namespace candor::jinja {

class Interpreter::Macro : public Object {
 public:
  Macro(Interpreter& interpreter, const Statement& definition, const ScopeOwner& home)
      : interpreter_(interpreter), definition_(definition), home_(home) {}

  std::string_view type_name() const override { return "macro"; }
  bool is_callable() const override { return true; }

  Value call(Call& call) override {
    const ScopeOwner home = home_.lock();
    if (!home) throw unsupported("calling a macro after the end of the block that defines it");
    const Block& body = definition_.blocks.front();
    const ScopeOwner scope = interpreter_.open_scope(body, home.get());
    const std::vector<Expression>& signature = definition_.expressions;
    std::vector<std::size_t> absent;
    for (std::size_t i = 1; i < signature.size(); i += 2) {
      const auto argument = call.take_optional(signature[i].name);
      if (!argument) absent.push_back(i);
      interpreter_.assign(signature[i], argument.value_or(Value()), *scope);
    }
    call.finish();
    for (const std::size_t i : absent)
      interpreter_.assign(signature[i], interpreter_.evaluate(signature[i + 1], *scope), *scope);
    return interpreter_.capture(body, scope);
  }

 private:
  Interpreter& interpreter_;
  const Statement& definition_;
  std::weak_ptr<Scope> home_;  // The scope holds the macro.
};

MarkedText Interpreter::render(const Block& root) {
  try {
    return capture(root, open_scope(root, nullptr));
  } catch (const Error& error) {
    throw at_line(line_, error);
  }
}

Interpreter::ScopeOwner Interpreter::open_scope(const Block& block, const Scope* outer) {
  auto scope = std::make_shared<Scope>(Scope{outer});
  for (const std::string& name : block.hidden) {
    budget_.spend(2 + name.size() / Budget::bytes_per_step);
    scope->variables[name] = Value();
  }
  return scope;
}

MarkedText Interpreter::capture(const Block& block, const ScopeOwner& scope) {
  MarkedText out;
  run(block, scope, out);
  return out;
}

Interpreter::Flow Interpreter::run(const Block& block, const ScopeOwner& scope, MarkedText& out) {
  const Nesting nesting = nest();
  for (const Statement& statement : block.statements) {
    line_ = statement.line;
    budget_.spend(1);
    if (const Flow flow = run(statement, scope, out); flow != Flow::onward) return flow;
  }
  return Flow::onward;
}

Interpreter::Flow Interpreter::run(const Statement& statement, const ScopeOwner& scope, MarkedText& out) {
  const std::vector<Expression>& expressions = statement.expressions;
  switch (statement.kind) {
    case StatementKind::output:
      out.append(to_string(evaluate(expressions[0], *scope), budget_).text());
      break;
    case StatementKind::assign:
      assign(expressions[0], evaluate(expressions[1], *scope), *scope);
      break;
    case StatementKind::branch:
      for (std::size_t i = 0; i < statement.blocks.size(); ++i) {
        if (i == expressions.size() || evaluate(expressions[i], *scope).truthy())
          return run(statement.blocks[i], scope, out);
      }
      break;
    case StatementKind::loop:
      return run_loop(statement, scope, out);
    case StatementKind::macro:
      assign(expressions[0], Value(std::make_shared<Macro>(*this, statement, scope)), *scope);
      break;
    case StatementKind::break_loop:
      return Flow::break_loop;
    case StatementKind::continue_loop:
      return Flow::continue_loop;
  }
  return Flow::onward;
}

Interpreter::Flow Interpreter::run_loop(const Statement& statement, const ScopeOwner& scope, MarkedText& out) {
  const Expression& target = statement.expressions[0];
  const Expression& condition = statement.expressions[2];
  const auto accepts = [&](const Value& item) {
    if (condition.kind == ExpressionKind::constant) return condition.value.truthy();
    Scope trial{scope.get()};
    assign(target, item, trial);
    return evaluate(condition, trial).truthy();
  };
  const auto loop = std::make_shared<Loop>(iterate(evaluate(statement.expressions[1], *scope), budget_), accepts);
  const std::unique_ptr<Loop, void (*)(Loop*)> finisher(loop.get(), [](Loop* ended) { ended->finish(); });

  // In Jinja, only a round that reaches the end of the body keeps the else block from running.
  bool completed_a_round = false;
  const Block& body = statement.blocks.front();
  while (const auto item = loop->next()) {
    const ScopeOwner round = open_scope(body, scope.get());
    round->variables["loop"] = Value(loop);
    assign(target, *item, *round);
    const Flow flow = run(body, round, out);
    if (flow == Flow::break_loop) break;
    completed_a_round |= flow == Flow::onward;
  }
  const Block& otherwise = statement.blocks.back();
  return completed_a_round ? Flow::onward : run(otherwise, open_scope(otherwise, scope.get()), out);
}

void Interpreter::assign(const Expression& target, const Value& value, Scope& scope) {
  budget_.spend(2 + target.name.size() / Budget::bytes_per_step);
  if (target.kind == ExpressionKind::variable) {
    scope.variables[target.name] = value;
  } else if (target.kind == ExpressionKind::attribute) {
    evaluate(target.operands[0], scope).object().assign(target.value, value);
  } else {
    const List parts = iterate(value, budget_);
    if (parts.size() != target.operands.size()) {
      throw Error(fmt::format("cannot unpack {} values into {} variables", parts.size(), target.operands.size()));
    }
    for (std::size_t i = 0; i < parts.size(); ++i) assign(target.operands[i], parts[i], scope);
  }
}

}  // namespace candor::jinja
