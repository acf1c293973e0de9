#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/token.h"

namespace candor {

class Metadata;
class Vocabulary;

// Encodes the text between added tokens. It never yields a reserved token.
class Encoder {
 public:
  virtual ~Encoder() = default;

  virtual void append(std::string_view text, std::vector<Token>& tokens) const = 0;
  virtual bool adds_bos_by_default() const = 0;
};

// `vocabulary` must outlive the encoder.
std::unique_ptr<Encoder> make_byte_pair_encoder(const Metadata& metadata, const Vocabulary& vocabulary);
std::unique_ptr<Encoder> make_sentence_piece_encoder(const Metadata& metadata, const Vocabulary& vocabulary);

}  // namespace candor
