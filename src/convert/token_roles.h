#pragma once

#include <span>

#include "convert/pieces.h"

namespace candor::conversion {

// Any but the last may be absent.
struct TokenizerFiles {
  Json tokenizer;       // tokenizer.json
  Json settings;        // tokenizer_config.json
  Json special_tokens;  // special_tokens_map.json
  Json generation;      // generation_config.json
  Json config;          // config.json
};

// Adds the keys that say which tokens begin a text and end a reply. Those tokens become control tokens.
void describe_token_roles(const TokenizerFiles& files, std::span<Piece> pieces, Recipe& recipe);

// The same for WordPiece, whose texts stand between [CLS] and [SEP].
void describe_bert_roles(const TokenizerFiles& files, std::span<Piece> pieces, Recipe& recipe);

}  // namespace candor::conversion
