#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace candor {

class Metadata;
class Vocabulary;

// Whether BOS and EOS go around a text. In the first two cases the file may say otherwise.
enum class Framing { none, bos, always_bos, always_both };

// Encodes the text between added tokens. It never yields a reserved token, but for WordPiece's unknown word.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual void append(std::string_view text, std::vector<Token>& tokens) const = 0;
  virtual Framing framing() const = 0;
};

// `vocabulary` must outlive the encoder.
std::unique_ptr<Encoder> make_byte_pair_encoder(const Metadata& metadata, const Vocabulary& vocabulary);
std::unique_ptr<Encoder> make_character_pair_encoder(const Metadata& metadata, const Vocabulary& vocabulary);
std::unique_ptr<Encoder> make_word_piece_encoder(const Metadata& metadata, const Vocabulary& vocabulary);
std::unique_ptr<Encoder> make_sentence_piece_encoder(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace candor
