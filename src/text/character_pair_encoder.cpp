#include "text/encoder.h"
#include "text/merge_table.h"
#include "text/utf8.h"
#include "text/vocabulary.h"

namespace candor {
namespace {

// Gemma 4's BPE has SentencePiece's tokens but a list of merges. The whole text is one word, and a character that is no
// token goes as its bytes.
class CharacterPairEncoder : public Encoder {
 public:
  CharacterPairEncoder(const Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), merges_(metadata, vocabulary) {}

  // Files were published that deny it, and the model does not work without.
  Framing framing() const override { return Framing::always_bos; }

  void append(std::string_view text, std::vector<Token>& tokens) const override {
    std::vector<Symbol> symbols;
    for (std::uint32_t at = 0; at < text.size();) {
      const std::string_view character = text.substr(at, first_character(text.substr(at)).bytes);
      const auto end = static_cast<std::uint32_t>(at + character.size());
      if (const auto token = vocabulary_.find_normal(character == " " ? space_symbol : character)) {
        symbols.push_back({at, end, *token});
        at = end;
      }
      for (; at < end; ++at) symbols.push_back({at, at + 1, vocabulary_.byte_token(text[at])});
    }
    Merger merger;
    for (const Symbol& symbol : merger.merge(symbols, merges_)) tokens.push_back(symbol.token);
  }

 private:
  const Vocabulary& vocabulary_;
  MergeTable merges_;
};

}  // namespace

std::unique_ptr<Encoder> make_character_pair_encoder(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<CharacterPairEncoder>(metadata, vocabulary);
}

}  // namespace candor
