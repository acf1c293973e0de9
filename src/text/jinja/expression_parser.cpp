#include "text/jinja/expression_parser.h"

#include <algorithm>

#include "base/from_chars.h"
#include "text/jinja/call.h"

namespace candor::jinja {
namespace {

template <class Number>
Value parse_literal(const std::string& text) {
  Number number{};
  if (from_chars(text.data(), text.data() + text.size(), number).ec != std::errc{}) {
    throw unsupported(fmt::format("a number as large or small as {}", quote(text)));
  }
  return number;
}

}  // namespace

bool ExpressionParser::sees(std::string_view text, std::size_t ahead) const {
  const Lexeme& lexeme = lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)];
  return (lexeme.kind == LexemeKind::name || lexeme.kind == LexemeKind::symbol) && lexeme.text == text;
}

bool ExpressionParser::accept(std::string_view text) {
  if (!sees(text)) return false;
  ++at_;
  return true;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) fail_expecting(quote(text));
}

const Lexeme& ExpressionParser::expect(LexemeKind kind, std::string_view description) {
  if (current().kind != kind) fail_expecting(description);
  return lexemes_[at_++];
}

void ExpressionParser::fail_expecting(std::string_view description) const {
  throw Error(fmt::format("expected {}, not {}", description,
                          current().kind == LexemeKind::end ? "the end of the template" : quote(current().text)));
}

void ExpressionParser::read_separated(std::string_view closer, FunctionRef<void()> read_item) {
  while (!accept(closer)) {
    read_item();
    if (!accept(",")) return expect(closer);
  }
}

Expression ExpressionParser::node(ExpressionKind kind, std::string_view name, Expression first) const {
  Expression result = node(kind);
  result.name = name;
  add_operand(result, std::move(first));
  return result;
}

void ExpressionParser::add_operand(Expression& parent, Expression operand) {
  if (operand.height == max_height)
    throw Error(fmt::format("the expression chains more than the limit of {} operations", max_height));
  parent.height = std::max(parent.height, operand.height + 1);
  parent.operands.push_back(std::move(operand));
}

Expression ExpressionParser::expressions(bool with_conditional) {
  const auto item = [&] { return with_conditional ? expression() : disjunction(); };
  Expression first = item();
  if (!sees(",")) return first;
  Expression tuple = node(ExpressionKind::tuple, "", std::move(first));
  while (accept(",") && !sees(")") && current().kind != LexemeKind::tag_end &&
         current().kind != LexemeKind::output_end) {
    add_operand(tuple, item());
  }
  return tuple;
}

Expression ExpressionParser::expression() {
  const Nesting nesting = nest();
  Expression result = disjunction();
  while (accept("if")) {
    result = node(ExpressionKind::conditional, "", std::move(result));
    add_operand(result, disjunction());
    add_operand(result, accept("else") ? expression() : constant(Value::undefined("the inline if has no else")));
  }
  return result;
}

Expression ExpressionParser::left_associative(ExpressionKind kind, std::initializer_list<std::string_view> operators,
                                              Expression (ExpressionParser::*operand)()) {
  Expression result = (this->*operand)();
  for (;;) {
    const auto* op =
        std::find_if(operators.begin(), operators.end(), [&](std::string_view text) { return accept(text); });
    if (op == operators.end()) return result;
    result = node(kind, *op, std::move(result));
    add_operand(result, (this->*operand)());
  }
}

Expression ExpressionParser::disjunction() {
  return left_associative(ExpressionKind::logical, {"or"}, &ExpressionParser::conjunction);
}
Expression ExpressionParser::conjunction() {
  return left_associative(ExpressionKind::logical, {"and"}, &ExpressionParser::negation);
}

Expression ExpressionParser::negation() {
  if (!accept("not")) return comparison();
  const Nesting nesting = nest();
  return node(ExpressionKind::unary, "not", negation());
}

Expression ExpressionParser::comparison() {
  const auto accept_operator = [&]() -> std::string_view {
    for (const std::string_view op : {"==", "!=", "<", "<=", ">", ">=", "in"}) {
      if (accept(op)) return op;
    }
    return sees("in", 1) && accept("not") && accept("in") ? "not in" : "";
  };
  Expression first = sum();
  std::string_view op = accept_operator();
  if (op.empty()) return first;
  Expression chain = node(ExpressionKind::comparison, "", std::move(first));
  for (; !op.empty(); op = accept_operator()) {
    chain.labels.emplace_back(op);
    add_operand(chain, sum());
  }
  return chain;
}

Expression ExpressionParser::sum() {
  return left_associative(ExpressionKind::binary, {"+", "-"}, &ExpressionParser::concatenation);
}
Expression ExpressionParser::concatenation() {
  return left_associative(ExpressionKind::binary, {"~"}, &ExpressionParser::product);
}
Expression ExpressionParser::product() {
  return left_associative(ExpressionKind::binary, {"*", "/", "//", "%"}, &ExpressionParser::power);
}
Expression ExpressionParser::power() {
  return left_associative(ExpressionKind::binary, {"**"}, &ExpressionParser::filtered);
}

Expression ExpressionParser::filtered() {
  Expression result = signed_term();
  for (;;) {
    if (accept("|")) {
      result = filter_of(std::move(result));
    } else if (accept("is")) {
      result = test_of(std::move(result));
    } else {
      return result;
    }
  }
}

Expression ExpressionParser::signed_term() {
  const Nesting nesting = nest();
  for (const std::string_view sign : {"-", "+"}) {
    if (accept(sign)) return node(ExpressionKind::unary, sign, signed_term());
  }
  return postfix(primary());
}

Expression ExpressionParser::primary() {
  if (accept("true") || accept("True")) return constant(true);
  if (accept("false") || accept("False")) return constant(false);
  if (accept("none") || accept("None")) return constant(nullptr);
  if (current().kind == LexemeKind::name) return variable();
  if (current().kind == LexemeKind::integer || current().kind == LexemeKind::real) return number();
  if (current().kind == LexemeKind::string) {
    MarkedText text;
    while (current().kind == LexemeKind::string) text.append(lexemes_[at_++].text);
    return constant(std::move(text));
  }
  if (accept("(")) {
    Expression inner = sees(")") ? node(ExpressionKind::tuple) : expressions();
    expect(")");
    return inner;
  }
  const bool is_list = accept("[");
  if (!is_list && !accept("{")) fail_expecting("an expression");
  Expression literal = node(is_list ? ExpressionKind::list : ExpressionKind::dict);
  read_separated(is_list ? "]" : "}", [&] {
    add_operand(literal, expression());
    if (is_list) return;
    expect(":");
    add_operand(literal, expression());
  });
  return literal;
}

Expression ExpressionParser::variable() {
  // Jinja gives these a meaning that this engine lacks; as plain variables they would be silently undefined.
  if (sees("self") || sees("caller") || sees("varargs") || sees("kwargs"))
    throw unsupported(fmt::format("the variable {}", current().text));
  Expression result = node(ExpressionKind::variable);
  result.name = expect(LexemeKind::name, "a name").text;
  return result;
}

Expression ExpressionParser::number() {
  const Lexeme& lexeme = current();
  Expression result = constant(lexeme.kind == LexemeKind::integer ? parse_literal<std::int64_t>(lexeme.text)
                                                                  : parse_literal<double>(lexeme.text));
  ++at_;
  return result;
}

Expression ExpressionParser::postfix(Expression subject) {
  for (;;) {
    if (accept("(")) {
      subject = with_arguments(node(ExpressionKind::call, "", std::move(subject)));
    } else if (accept("[")) {
      subject = subscript(std::move(subject));
    } else if (!accept(".")) {
      return subject;
    } else if (current().kind == LexemeKind::integer) {
      subject = node(ExpressionKind::item, "", std::move(subject));
      add_operand(subject, number());
    } else {
      subject = attribute_of(std::move(subject));
    }
  }
}

Expression ExpressionParser::attribute_of(Expression subject) {
  Expression result = node(ExpressionKind::attribute, expect(LexemeKind::name, "a name").text, std::move(subject));
  result.value = Value::template_text(result.name);
  return result;
}

Expression ExpressionParser::subscript(Expression subject) {
  const auto bound = [&] { return sees(":") || sees("]") ? constant(nullptr) : expression(); };
  Expression result = node(ExpressionKind::item, "", std::move(subject));
  add_operand(result, sees(":") ? constant(nullptr) : expression());
  if (accept(":")) {
    result.kind = ExpressionKind::slice;
    add_operand(result, bound());
    add_operand(result, accept(":") ? bound() : constant(nullptr));
  }
  expect("]");
  return result;
}

Expression ExpressionParser::filter_of(Expression subject) {
  Expression filter = node(ExpressionKind::filter, expect(LexemeKind::name, "a filter").text, std::move(subject));
  if (!accept("(")) return filter;
  return with_arguments(std::move(filter));
}

Expression ExpressionParser::test_of(Expression subject) {
  const bool negated = accept("not");
  Expression test = node(ExpressionKind::test, expect(LexemeKind::name, "a test").text, std::move(subject));
  const bool sees_value =
      (current().kind >= LexemeKind::name && current().kind <= LexemeKind::real) || sees("[") || sees("{");
  if (accept("(")) {
    test = with_arguments(std::move(test));
  } else if (sees_value && !sees("else") && !sees("or") && !sees("and")) {
    add_operand(test, postfix(primary()));
  }
  if (!negated) return test;
  return node(ExpressionKind::unary, "not", std::move(test));
}

Expression ExpressionParser::with_arguments(Expression call) {
  read_separated(")", [&] {
    if (sees("*") || sees("**")) throw unsupported("unpacking arguments with *");
    if (sees("=", 1)) {
      call.labels.push_back(expect(LexemeKind::name, "a keyword").text);
      expect("=");
    } else if (!call.labels.empty()) {
      fail_expecting("a keyword");
    }
    add_operand(call, expression());
  });
  return call;
}

}  // namespace candor::jinja
