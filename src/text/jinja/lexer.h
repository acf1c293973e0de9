#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace candor::jinja {

enum class LexemeKind : std::uint8_t {
  data,  // Text outside the tags, with white space already trimmed.
  output_begin,
  output_end,
  tag_begin,
  tag_end,
  name,
  string,  // With its escapes resolved.
  integer,
  real,
  symbol,
  end,
};

struct Lexeme {
  LexemeKind kind;
  int line;
  std::string text;
};

// Jinja's lexer with trim_blocks and lstrip_blocks. The last lexeme is `end`.
std::vector<Lexeme> lex(std::string_view source);

Error at_line(int line, const Error& error);

}  // namespace candor::jinja
