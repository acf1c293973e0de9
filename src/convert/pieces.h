#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "convert/recipe.h"
#include "text/vocabulary.h"

// The two files that a tokenizer comes in. Each reader sets the keys that say how text is cut up, and returns the
// tokens by id, without those that were added after training.
namespace candor::conversion {

struct Piece {
  std::string text;  // Empty for an id that is not in use.
  float score = 0;
  TokenKind kind = TokenKind::unused;
};

// The kind of tokenizer that tokenizer.json describes; SentencePiece if it is absent.
TokenizerModel tokenizer_model_of(const Json& tokenizer);

std::vector<Piece> read_tokenizer_json(const Json& tokenizer, Recipe& recipe);
std::vector<Piece> read_tokenizer_model(const std::filesystem::path& path, Recipe& recipe);

// The steps of one stage of tokenizer.json's pipeline, such as "normalizer", with its Sequences flattened.
std::vector<Json> pipeline_steps(const Json& stage);

Error unsupported_step(const Json& step);

// The keys of a SentencePiece tokenizer, whichever file it came from.
void describe_sentence_piece(Recipe& recipe, bool add_space_prefix);

}  // namespace candor::conversion
