#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "text/jinja/value.h"

namespace candor::jinja {

struct Block;

// Beside each, what its `operands` are.
enum class ExpressionKind : std::uint8_t {
  constant,     // None; it has a `value`.
  variable,     // None; it has a `name`.
  captured,     // None; it is the output of its `block`.
  list,         // The items.
  tuple,        // The items.
  dict,         // Keys and values in turn.
  attribute,    // The subject; it has a `name`, which `value` holds too.
  item,         // The subject and the key.
  slice,        // The subject, start, stop and step.
  call,         // The function, then arguments, of which the last have the keywords in `labels`.
  filter,       // The subject, then arguments as for a call; it has a `name`.
  test,         // As for a filter.
  unary,        // One; `name` is -, + or not.
  logical,      // Two; `name` is and, or or.
  binary,       // Two; `name` is the operator.
  comparison,   // Two or more, with the operators in `labels` between them.
  conditional,  // The result, its condition and the alternative.
};

struct Expression {
  ExpressionKind kind = ExpressionKind::constant;
  int line = 0;
  int height = 0;  // Of this tree.
  std::string name;
  Value value;
  std::vector<Expression> operands;
  std::vector<std::string> labels;
  std::shared_ptr<Block> block;
};

// Beside each, its `expressions` and its `blocks`.
enum class StatementKind : std::uint8_t {
  output,  // The value.
  assign,  // The target (a variable, an attribute or a tuple of targets) and the value.
  branch,  // Conditions; a block for each, and perhaps one for else.
  loop,    // The target, the items and a condition; the body and the block for else.
  macro,   // Its name, then each parameter and its default; the body.
  break_loop,
  continue_loop,
};

struct Statement {
  StatementKind kind;
  int line;
  std::vector<Expression> expressions;
  std::vector<Block> blocks;
};

struct Block {
  std::vector<Statement> statements;
  // Of a block that is a scope: the variables that are undefined until it sets them, whatever the caller passed.
  std::vector<std::string> hidden;
};

// Errors name the line.
Block parse(std::string_view source);
// Fills in `hidden` throughout.
void find_hidden_variables(Block& root);

}  // namespace candor::jinja
