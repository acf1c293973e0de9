#include "text/jinja/access.h"
#include "text/jinja/interpreter.h"
#include "text/jinja/operators.h"

namespace candor::jinja {

Value Interpreter::evaluate(const Expression& expression, const Scope& scope) {
  const Nesting nesting = nest();
  budget_.spend(1 + expression.name.size() / Budget::bytes_per_step);
  switch (expression.kind) {
    case ExpressionKind::constant:
      return expression.value;
    case ExpressionKind::variable:
      return budget_.spend_if_undefined(look_up(expression.name, scope));
    case ExpressionKind::captured:
      return capture(*expression.block, open_scope(*expression.block, &scope));
    case ExpressionKind::logical:
    case ExpressionKind::comparison:
    case ExpressionKind::conditional:
      return evaluate_lazily(expression, scope);
    default:
      break;
  }
  List operands;
  operands.reserve(expression.operands.size());
  for (const Expression& operand : expression.operands) operands.push_back(evaluate(operand, scope));
  line_ = expression.line;
  return apply(expression, std::move(operands));
}

// The expressions that may leave an operand unevaluated.
Value Interpreter::evaluate_lazily(const Expression& expression, const Scope& scope) {
  const auto operand = [&](std::size_t index) { return evaluate(expression.operands[index], scope); };
  if (expression.kind == ExpressionKind::conditional) return operand(operand(1).truthy() ? 0 : 2);
  Value left = operand(0);
  if (expression.kind == ExpressionKind::logical) return left.truthy() == (expression.name == "or") ? left : operand(1);
  for (std::size_t i = 0; i < expression.labels.size(); ++i) {
    Value right = operand(i + 1);
    line_ = expression.line;
    if (!compare(expression.labels[i], left, right, budget_)) return false;
    left = std::move(right);
  }
  return true;
}

Value Interpreter::apply(const Expression& expression, List operands) {
  switch (expression.kind) {
    case ExpressionKind::list:
    case ExpressionKind::tuple:
      budget_.spend(2);
      return {std::move(operands), expression.kind == ExpressionKind::list ? Kind::list : Kind::tuple};
    case ExpressionKind::dict: {
      budget_.spend(4 + operands.size());
      Dict dict;
      for (std::size_t i = 0; i < operands.size(); i += 2) {
        budget_.spend_on(operands[i]);
        dict.set(operands[i], operands[i + 1]);
      }
      return dict;
    }
    case ExpressionKind::attribute:
      return budget_.spend_if_undefined(get_attribute(operands[0], expression.name));
    case ExpressionKind::item:
      return budget_.spend_if_undefined(get_item(operands[0], operands[1], budget_));
    case ExpressionKind::slice:
      return get_slice(operands[0], operands[1], operands[2], operands[3], budget_);
    case ExpressionKind::unary:
      if (expression.name == "not") return !operands[0].truthy();
      return expression.name == "-" ? negate(operands[0]) : negate(negate(operands[0]));
    case ExpressionKind::binary:
      return calculate(expression.name, operands[0], operands[1], budget_);
    default:
      return apply_call(expression, std::move(operands));
  }
}

Value Interpreter::apply_call(const Expression& expression, List operands) {
  const std::size_t first_keyword = operands.size() - expression.labels.size();
  Dict keywords;
  for (std::size_t i = 0; i < expression.labels.size(); ++i) {
    const Value label = Value::template_text(expression.labels[i]);
    budget_.spend_on(label);
    keywords.set(label, operands[first_keyword + i]);
  }
  const Value subject = operands.front();
  operands.resize(first_keyword);
  operands.erase(operands.begin());
  Call call(budget_, std::move(operands), std::move(keywords));
  if (expression.kind == ExpressionKind::filter) return apply_filter(expression.name, subject, call);
  if (expression.kind == ExpressionKind::test) return apply_test(expression.name, subject, call);
  Value result = subject.object().call(call);
  call.finish();
  budget_.spend_on(result);
  return result;
}

Value Interpreter::look_up(std::string_view name, const Scope& scope) {
  for (const Scope* holder = &scope; holder != nullptr; holder = holder->outer) {
    if (const auto found = holder->variables.find(name); found != holder->variables.end()) return found->second;
  }
  if (const Value* given = variables_.find_name(name)) return *given;
  if (auto global = globals_.find(name)) return *global;
  return Value::undefined(quote(name) + " is undefined");
}

}  // namespace candor::jinja
