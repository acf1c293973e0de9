#include <bit>
#include <cmath>

#include "formats/metadata.h"
#include "text/encoder.h"
#include "text/merger.h"
#include "text/utf8.h"
#include "text/vocabulary.h"

namespace candor {
namespace {

constexpr Token no_token = -1;

// The higher the score, the lower the rank. The bits of a float grow with its magnitude.
std::uint32_t rank_of(float score) {
  const auto magnitude = std::bit_cast<std::uint32_t>(std::fabs(score));
  return score < 0 ? (1U << 31) + magnitude : (1U << 31) - magnitude;
}

// SentencePiece's BPE: characters join into whichever token has the best score, and what is left over goes as bytes.
class SentencePieceEncoder : public Encoder {
 public:
  SentencePieceEncoder(const Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary),
        scores_(vocabulary.numbers_by_token(metadata, "tokenizer.ggml.scores")),
        adds_space_(metadata.find_flag("tokenizer.ggml.add_space_prefix").value_or(true)) {
    scores_.resize(vocabulary.size());
    for (std::size_t id = 0; id < scores_.size(); ++id) {
      if (std::isnan(scores_[id])) throw damaged_vocabulary(fmt::format("the score of token {} is not a number", id));
    }
  }

  Framing framing() const override { return Framing::bos; }

  void append(std::string_view text, std::vector<Token>& tokens) const override {
    std::string spelling;
    std::vector<Symbol> symbols;
    const auto add = [&](std::string_view character) {
      if (character == " ") character = space_symbol;
      const auto begin = static_cast<std::uint32_t>(spelling.size());
      spelling += character;
      symbols.push_back({begin, static_cast<std::uint32_t>(spelling.size()), find_piece(character)});
    };
    if (adds_space_) add(" ");
    while (!text.empty()) {
      const std::size_t bytes = first_character(text).bytes;
      add(text.substr(0, bytes));
      text.remove_prefix(bytes);
    }

    const auto rule = [&](const Symbol& left, const Symbol& right) -> std::optional<Merge> {
      const Token token = find_piece(std::string_view(spelling).substr(left.begin, right.end - left.begin));
      if (token == no_token) return std::nullopt;
      return Merge{rank_of(static_cast<float>(scores_[token])), token};
    };
    Merger merger;
    for (const Symbol& symbol : merger.merge(symbols, rule)) {
      if (symbol.token != no_token) {
        tokens.push_back(symbol.token);
      } else {
        for (std::uint32_t at = symbol.begin; at < symbol.end; ++at)
          tokens.push_back(vocabulary_.byte_token(spelling[at]));
      }
    }
  }

 private:
  Token find_piece(std::string_view spelling) const { return vocabulary_.find_plain(spelling).value_or(no_token); }

  const Vocabulary& vocabulary_;
  std::vector<double> scores_;
  bool adds_space_;
};

}  // namespace

std::unique_ptr<Encoder> make_sentence_piece_encoder(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<SentencePieceEncoder>(metadata, vocabulary);
}

}  // namespace candor
