#include <algorithm>
#include <utility>

#include "text/jinja/call.h"
#include "text/jinja/expression_parser.h"

namespace candor::jinja {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view source) : in_(lex(source)) {}

  Block run() {
    try {
      return block({});
    } catch (const Error& error) {
      throw at_line(in_.current().line, error);
    }
  }

 private:
  void end_tag() { in_.expect(LexemeKind::tag_end, "the end of the tag"); }

  // Stops before the name of a tag in `ends`, the last of which closes the statement; or, with none, at the end.
  Block block(std::initializer_list<std::string_view> ends) {
    const Nesting nesting = in_.nest();
    Block result;
    while (in_.current().kind != LexemeKind::end) {
      const Lexeme& lexeme = in_.expect(in_.current().kind, {});
      Statement statement{StatementKind::output, lexeme.line};
      if (lexeme.kind == LexemeKind::data) {
        statement.expressions.push_back(in_.constant(Value::template_text(lexeme.text)));
      } else if (lexeme.kind == LexemeKind::output_begin) {
        statement.expressions.push_back(in_.expressions());
        in_.expect(LexemeKind::output_end, quote("}}"));
      } else if (std::any_of(ends.begin(), ends.end(), [&](std::string_view end) { return in_.sees(end); })) {
        return result;
      } else {
        read_tag(statement);
        end_tag();
      }
      result.statements.push_back(std::move(statement));
    }
    if (ends.size() > 0) in_.fail_expecting(*std::prev(ends.end()));
    return result;
  }

  // The rest of an opening tag, and the block after it.
  Block body(std::initializer_list<std::string_view> ends, bool in_loop) {
    in_.accept(":");
    end_tag();
    const bool outer = std::exchange(in_loop_, in_loop);
    Block result = block(ends);
    in_loop_ = outer;
    return result;
  }

  void read_tag(Statement& statement) {
    const std::string& name = in_.expect(LexemeKind::name, "the name of a tag").text;
    if (name == "if") return read_branch(statement);
    if (name == "for") return read_loop(statement);
    if (name == "set") return read_assignment(statement);
    if (name == "macro") return read_macro(statement);
    if (name == "filter") return statement.expressions.push_back(captured("endfilter", true));
    if (name == "generation") return statement.expressions.push_back(captured("endgeneration", false));
    if (name.starts_with("end") || name == "else" || name == "elif")
      throw Error(fmt::format("the tag {} is unexpected here", quote(name)));
    if (name != "break" && name != "continue") throw unsupported(fmt::format("the tag {}", quote(name)));
    if (!in_loop_) throw Error(fmt::format("{} is not directly in a loop", name));
    statement.kind = name == "break" ? StatementKind::break_loop : StatementKind::continue_loop;
  }

  void read_branch(Statement& statement) {
    statement.kind = StatementKind::branch;
    do {
      statement.expressions.push_back(in_.expressions(false));
      statement.blocks.push_back(body({"elif", "else", "endif"}, in_loop_));
    } while (in_.accept("elif"));
    if (in_.accept("else")) statement.blocks.push_back(body({"endif"}, in_loop_));
    in_.expect("endif");
  }

  void read_loop(Statement& statement) {
    statement.kind = StatementKind::loop;
    statement.expressions.push_back(targets(false));
    in_.expect("in");
    statement.expressions.push_back(in_.expressions(false));
    statement.expressions.push_back(in_.accept("if") ? in_.expression() : in_.constant(true));
    if (in_.sees("recursive")) throw unsupported("a recursive loop");
    statement.blocks.push_back(body({"else", "endfor"}, true));
    statement.blocks.push_back(in_.accept("else") ? body({"endfor"}, in_loop_) : Block{});
    in_.expect("endfor");
  }

  void read_assignment(Statement& statement) {
    statement.kind = StatementKind::assign;
    statement.expressions.push_back(targets(true));
    statement.expressions.push_back(in_.accept("=") ? in_.expressions() : captured("endset", in_.accept("|")));
  }

  void read_macro(Statement& statement) {
    statement.kind = StatementKind::macro;
    statement.expressions.push_back(in_.variable());
    in_.expect("(");
    in_.read_separated(")", [&] {
      const Value absent = Value::undefined(fmt::format("the parameter {} was not given", quote(in_.current().text)));
      statement.expressions.push_back(in_.variable());
      statement.expressions.push_back(in_.accept("=") ? in_.expression() : in_.constant(absent));
    });
    statement.blocks.push_back(body({"endmacro"}, false));
    in_.expect("endmacro");
  }

  // The output of the block up to `end`, through the filters that come first if `filtered`.
  Expression captured(std::string_view end, bool filtered) {
    Expression result = in_.node(ExpressionKind::captured);
    const auto content = result.block = std::make_shared<Block>();
    return filters_and_body(std::move(result), filtered, *content, end);
  }

  // The block hangs below its filters in the tree, so each of them counts as a level of nesting.
  Expression filters_and_body(Expression subject, bool filtered, Block& content, std::string_view end) {
    if (!filtered) {
      content = body({end}, false);
      in_.expect(end);
      return subject;
    }
    const Nesting nesting = in_.nest();
    Expression filter = in_.filter_of(std::move(subject));
    return filters_and_body(std::move(filter), in_.accept("|"), content, end);
  }

  Expression targets(bool with_attributes) {
    const Nesting nesting = in_.nest();
    Expression first = target(with_attributes);
    if (!in_.sees(",")) return first;
    Expression tuple = in_.node(ExpressionKind::tuple);
    ExpressionParser::add_operand(tuple, std::move(first));
    while (in_.accept(",") && !in_.sees(")")) ExpressionParser::add_operand(tuple, target(with_attributes));
    return tuple;
  }

  Expression target(bool with_attributes) {
    if (in_.accept("(")) {
      Expression inner = targets(false);
      in_.expect(")");
      return inner;
    }
    Expression name = in_.variable();
    if (!with_attributes || !in_.accept(".")) return name;
    return in_.attribute_of(std::move(name));
  }

  ExpressionParser in_;
  bool in_loop_ = false;
};

}  // namespace

Block parse(std::string_view source) {
  Block root = Parser(source).run();
  find_hidden_variables(root);
  return root;
}

}  // namespace candor::jinja
