#include <algorithm>

#include "formats/metadata.h"
#include "text/bert_words.h"
#include "text/encoder.h"
#include "text/vocabulary.h"

namespace candor {
namespace {

BertNormalization read_normalization(const Metadata& metadata) {
  const bool lowercase = metadata.find_flag("tokenizer.ggml.normalizer.lowercase").value_or(true);
  return {lowercase, metadata.find_flag("tokenizer.ggml.normalizer.strip_accents").value_or(lowercase)};
}

Token unknown_token(const Vocabulary& vocabulary) {
  if (const auto token = vocabulary.unknown()) return *token;
  throw damaged_vocabulary("WordPiece needs a token for unknown words, such as [UNK]");
}

// BERT's WordPiece takes the longest piece that fits, again and again. In a GGUF file the pieces that start a word are
// marked, with a space symbol; in the original it is the others, with ##.
class WordPieceEncoder : public Encoder {
 public:
  WordPieceEncoder(const Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), normalization_(read_normalization(metadata)), unknown_(unknown_token(vocabulary)) {
    for (Token token = 0; token < static_cast<Token>(vocabulary.size()); ++token)
      longest_bytes_ = std::max(longest_bytes_, vocabulary.spelling(token).size());
  }

  // Files do not agree on which keys say so, and no BERT model goes without [CLS] and [SEP].
  Framing framing() const override { return Framing::always_both; }

  void append(std::string_view text, std::vector<Token>& tokens) const override {
    std::string spelling;
    split_bert_words(text, normalization_, [&](std::string_view word, std::size_t characters) {
      const std::size_t before = tokens.size();
      if (characters <= max_word_piece_characters && append_pieces(spelling.assign(space_symbol).append(word), tokens))
        return;
      tokens.resize(before);
      tokens.push_back(unknown_);
    });
  }

 private:
  // False if some part of the word is no piece.
  bool append_pieces(std::string_view word, std::vector<Token>& tokens) const {
    for (std::size_t at = 0; at < word.size();) {
      // The first piece is more than its mark. Further on, a space symbol is text, and must not pass for the mark.
      const std::size_t too_short = at == 0 ? space_symbol.size() : 0;
      const bool looks_marked = at > 0 && word.substr(at).starts_with(space_symbol);
      std::string_view piece = word.substr(at, looks_marked ? space_symbol.size() : longest_bytes_);
      for (;; piece.remove_suffix(1)) {
        if (piece.size() <= too_short) return false;
        if (const auto token = vocabulary_.find_plain(piece)) {
          tokens.push_back(*token);
          break;
        }
      }
      at += piece.size();
    }
    return true;
  }

  const Vocabulary& vocabulary_;
  BertNormalization normalization_;
  Token unknown_;
  std::size_t longest_bytes_ = 0;
};

}  // namespace

std::unique_ptr<Encoder> make_word_piece_encoder(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<WordPieceEncoder>(metadata, vocabulary);
}

}  // namespace candor
