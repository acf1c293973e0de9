#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/token.h"
#include "engine/stop_strings.h"
#include "text/utf8.h"

namespace candor {

class Tokenizer;

struct ReplySettings {
  std::optional<std::uint32_t> max_tokens;
  StopStrings stops;
  bool show_control = false;  // Whether control tokens are spelled out.
};

enum class Ending { end_of_turn, stop_string, max_tokens, context_full, cancelled };

// Turns sampled tokens into text and says when it is over. Every piece of text is whole UTF-8, and holds no part of
// the stop string that ends it.
class Reply {
 public:
  Reply(const Tokenizer& tokenizer, ReplySettings settings);

  // Each returns the text that may now be shown. Neither may be called once there is an ending.
  std::string add(Token token);
  std::string end(Ending ending);

  std::optional<Ending> ending() const { return ending_; }
  std::uint32_t tokens() const { return tokens_; }

 private:
  const Tokenizer* tokenizer_;
  ReplySettings settings_;
  Utf8Stream characters_;
  std::uint32_t tokens_ = 0;
  std::optional<Ending> ending_;
};

}  // namespace candor
