#include <set>
#include <span>

#include "text/jinja/syntax.h"

// Jinja decides before it runs where each name comes from. If a scope sets a name before reading it, outside any `if`,
// and no scope around it mentions the name, then the caller's variable of that name is out of sight in the whole scope,
// even for a loop or a macro that runs before the assignment.
namespace candor::jinja {
namespace {

class Frame {
 public:
  explicit Frame(const Frame* outer) : outer_(outer) {}

  void analyse(Block& scope) {
    scope_ = &scope;
    visit(scope, false);
    for (const Inner& inner : inner_) {
      Frame frame(this);
      for (const Expression& parameter : inner.parameters) frame.read(parameter);
      frame.analyse(*inner.block);
    }
  }

 private:
  struct Inner {
    Block* block;
    std::span<const Expression> parameters;
  };

  bool mentions(std::string_view name) const {
    return mentioned_.contains(name) || (outer_ != nullptr && outer_->mentions(name));
  }

  void read(const Expression& expression) {
    if (expression.kind == ExpressionKind::variable) mentioned_.insert(expression.name);
    if (expression.block) inner_.push_back({expression.block.get()});
    for (const Expression& operand : expression.operands) read(operand);
  }

  void write(const Expression& target, bool conditional) {
    if (target.kind == ExpressionKind::tuple) {
      for (const Expression& part : target.operands) write(part, conditional);
      return;
    }
    if (target.kind == ExpressionKind::variable && !conditional && !mentions(target.name))
      scope_->hidden.push_back(target.name);
    read(target);
  }

  void visit(Block& block, bool conditional) {
    for (Statement& statement : block.statements) {
      const std::span<const Expression> expressions = statement.expressions;
      if (statement.kind == StatementKind::assign) {
        read(expressions[1]);
        write(expressions[0], conditional);
      } else if (statement.kind == StatementKind::loop) {
        read(expressions[1]);
        inner_.push_back({&statement.blocks.front(), expressions.first(1)});
        inner_.push_back({&statement.blocks.back()});
      } else if (statement.kind == StatementKind::macro) {
        write(expressions[0], conditional);
        inner_.push_back({&statement.blocks.front(), expressions.subspan(1)});
      } else {
        for (const Expression& expression : expressions) read(expression);
        for (Block& branch : statement.blocks) visit(branch, true);
      }
    }
  }

  const Frame* outer_;
  Block* scope_ = nullptr;
  std::set<std::string_view> mentioned_;
  std::vector<Inner> inner_;
};

}  // namespace

void find_hidden_variables(Block& root) { Frame(nullptr).analyse(root); }

}  // namespace candor::jinja
