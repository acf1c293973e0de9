#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/token.h"
#include "text/hash_index.h"

namespace candor {

class Metadata;

enum class TokenizerModel { byte_pair, sentence_piece, character_pair, word_piece };

// The values are GGUF's token types.
enum class TokenKind : std::uint8_t { normal = 1, unknown, control, user_defined, unused, byte };

// SentencePiece's spelling of a space.
inline constexpr std::string_view space_symbol = "\u2581";

// To WordPiece a longer word is unknown.
inline constexpr std::size_t max_word_piece_characters = 100;

// Gemma 4 sets thoughts and tool calls apart with these. A reply must show them, so GGUF files make them user-defined.
inline constexpr std::array<std::string_view, 7> gemma_reply_markers = {
    "<|channel>", "<channel|>", "<|tool_call>", "<tool_call|>", "<|tool_response>", "<tool_response|>", "<|\"|>"};

Error damaged_vocabulary(const std::string& problem);

// The tokens of a model, checked, and the parts that some of them play.
class Vocabulary {
 public:
  static constexpr std::size_t max_tokens = std::size_t{1} << 22;
  static constexpr std::size_t max_token_bytes = 4096;

  Vocabulary(const Metadata& metadata, TokenizerModel model);

  std::size_t size() const { return entries_.size(); }
  // As the file has it.
  std::string_view spelling(Token token) const { return text(entries_[token].spelling); }
  // The text that it stands for.
  std::string_view bytes(Token token) const { return text(entries_[token].bytes); }
  TokenKind kind(Token token) const { return entries_[token].kind; }
  bool is_control(Token token) const { return kind(token) == TokenKind::control || kind(token) == TokenKind::unknown; }
  // Only a chat template may write it: a control token, or a user-defined one that is plainly meant as such.
  bool is_reserved(Token token) const;

  std::optional<Token> find(std::string_view sought) const;
  std::optional<Token> find_normal(std::string_view sought) const;
  // A normal token, or a user-defined one that is not reserved.
  std::optional<Token> find_plain(std::string_view sought) const;
  // The token for that one byte. Its absence is an error.
  Token byte_token(char byte) const;
  // An array with one number for each token, or nothing if the key is absent.
  std::vector<double> numbers_by_token(const Metadata& metadata, std::string_view key) const;

  std::optional<Token> bos() const { return bos_; }
  std::optional<Token> eos() const { return eos_; }
  std::optional<Token> unknown() const { return unknown_; }  // Only WordPiece has a use for it.
  std::span<const Token> end_of_generation() const { return end_of_generation_; }
  bool frames_replies() const { return find("<|start|>") && find("<|message|>"); }

 private:
  struct Span {
    std::size_t offset;
    std::size_t size;
  };
  struct Entry {
    Span spelling;
    Span bytes;
    TokenKind kind;
  };

  std::string_view text(Span span) const { return {text_.data() + span.offset, span.size}; }
  void read_tokens(const Metadata& metadata);
  std::optional<Token> read_id(const Metadata& metadata, std::string_view name) const;
  std::optional<Token> retype(std::string_view spelled, TokenKind kind);
  void read_roles(const Metadata& metadata, TokenizerModel model);
  void read_endings(const Metadata& metadata);
  void keep_reply_markers();
  void decode(Entry& entry, std::string_view spelled, TokenizerModel model);

  std::string text_;
  std::vector<Entry> entries_;
  HashIndex by_spelling_;
  std::vector<std::optional<Token>> by_byte_;
  std::optional<Token> bos_;
  std::optional<Token> eos_;
  std::optional<Token> unknown_;
  std::vector<Token> end_of_generation_;  // Ascending.
};

}  // namespace candor
