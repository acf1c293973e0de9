#pragma once

#include <span>

#include "convert/token_roles.h"

namespace candor::conversion {

// Adds the keys of BERT's tokenizer, and respells its pieces as GGUF files have them.
void describe_word_piece(const TokenizerFiles& files, std::span<Piece> pieces, Recipe& recipe);

}  // namespace candor::conversion
