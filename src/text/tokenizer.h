#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace candor {

class MarkedText;
class Metadata;

struct EncodeOptions {
  bool add_special = true;    // Adds BOS and EOS, each if the model asks for it. BERT's are [CLS] and [SEP].
  bool parse_control = true;  // A control token's spelling becomes that token; otherwise it is ordinary text.
};

// The tokenizer that a GGUF file describes. It keeps nothing of the metadata, and any number of threads may share it.
class Tokenizer {
 public:
  explicit Tokenizer(const Metadata& metadata);
  Tokenizer(Tokenizer&& other) noexcept;
  Tokenizer& operator=(Tokenizer&& other) noexcept;
  ~Tokenizer();

  // `text` may be any bytes. One that the vocabulary cannot express is an error.
  std::vector<Token> encode(std::string_view text, EncodeOptions options = {}) const;
  // Only the template's own bytes become control tokens. Adds neither BOS nor EOS.
  std::vector<Token> encode_marked(const MarkedText& text) const;

  // What the token stands for, often part of a character (see Utf8Stream). For a control token, its spelling.
  std::string_view bytes(Token token) const;
  bool is_control(Token token) const;
  bool is_end_of_generation(Token token) const;
  std::span<const Token> end_of_generation() const;

  std::size_t size() const;
  std::optional<Token> bos() const;
  std::optional<Token> eos() const;
  bool adds_bos() const;
  // Whether a reply is several messages, each between <|start|> and an end, as gpt-oss's are.
  bool frames_replies() const;

 private:
  struct Parts;
  std::unique_ptr<const Parts> parts_;
};

}  // namespace candor
