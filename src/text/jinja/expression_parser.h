#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "base/function_ref.h"
#include "text/jinja/lexer.h"
#include "text/jinja/nesting.h"
#include "text/jinja/syntax.h"

namespace candor::jinja {

// Reads lexemes, and the expressions that they form, with Jinja's precedence.
class ExpressionParser {
 public:
  explicit ExpressionParser(std::vector<Lexeme> lexemes) : lexemes_(std::move(lexemes)) {}

  const Lexeme& current() const { return lexemes_[at_]; }
  // `text` is a name or a symbol.
  bool sees(std::string_view text, std::size_t ahead = 0) const;
  bool accept(std::string_view text);
  void expect(std::string_view text);
  const Lexeme& expect(LexemeKind kind, std::string_view description);
  [[noreturn]] void fail_expecting(std::string_view description) const;
  [[nodiscard]] Nesting nest() { return {depth_, max_nesting, "the template is nested"}; }

  Expression expression();
  // One expression, or several with commas between them. In some places, an `if` after it is not its own.
  Expression expressions(bool with_conditional = true);
  Expression variable();
  Expression attribute_of(Expression subject);
  Expression filter_of(Expression subject);
  Expression constant(Value value) const { return {.line = current().line, .value = std::move(value)}; }
  Expression node(ExpressionKind kind) const { return {.kind = kind, .line = current().line}; }
  static void add_operand(Expression& parent, Expression operand);
  // Items with commas between them, up to and including `closer`.
  void read_separated(std::string_view closer, FunctionRef<void()> read_item);

 private:
  static constexpr int max_nesting = 100;
  static constexpr int max_height = 400;

  Expression node(ExpressionKind kind, std::string_view name, Expression first) const;
  Expression left_associative(ExpressionKind kind, std::initializer_list<std::string_view> operators,
                              Expression (ExpressionParser::*operand)());
  Expression disjunction();
  Expression conjunction();
  Expression negation();
  Expression comparison();
  Expression sum();
  Expression concatenation();
  Expression product();
  Expression power();
  Expression filtered();
  Expression signed_term();
  Expression primary();
  Expression number();
  Expression postfix(Expression subject);
  Expression subscript(Expression subject);
  Expression test_of(Expression subject);
  Expression with_arguments(Expression call);

  std::vector<Lexeme> lexemes_;
  std::size_t at_ = 0;
  int depth_ = 0;
};

}  // namespace candor::jinja
