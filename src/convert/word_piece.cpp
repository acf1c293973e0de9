#include "convert/word_piece.h"

namespace candor::conversion {
namespace {

Json only_step(const Json& stage, std::string_view type) {
  const std::vector<Json> steps = pipeline_steps(stage);
  for (const Json& step : steps) {
    if (step["type"].string() != type) throw unsupported_step(step);
  }
  if (steps.size() != 1) throw stage.error(fmt::format("is not one {}, which WordPiece needs", type));
  return steps.front();
}

void describe_normalizer(const TokenizerFiles& files, Recipe& recipe) {
  only_step(files.tokenizer["pre_tokenizer"], "BertPreTokenizer");
  const Json normalizer = only_step(files.tokenizer["normalizer"], "BertNormalizer");
  // Where the two files disagree, transformers goes by tokenizer_config.json.
  const auto flag = [&](std::string_view setting, std::string_view option, bool otherwise) {
    return files.settings[setting].flag_or(normalizer[option].flag_or(otherwise));
  };
  const bool lowercase = flag("do_lower_case", "lowercase", true);
  recipe.metadata.set_flag("tokenizer.ggml.normalizer.lowercase", lowercase);
  recipe.metadata.set_flag("tokenizer.ggml.normalizer.strip_accents",
                           flag("strip_accents", "strip_accents", lowercase));
  if (!normalizer["clean_text"].flag_or(true))
    recipe.notices.emplace_back("the GGUF file cannot express that control characters are kept: they are left out");
  if (!flag("tokenize_chinese_chars", "handle_chinese_chars", true))
    recipe.notices.emplace_back("the GGUF file cannot express that Chinese characters form words: each is one");
}

// Returns whether there are added words, which become pieces like any other.
bool mark_word_starts(std::span<Piece> pieces, std::string_view continuation) {
  bool has_added_words = false;
  for (Piece& piece : pieces) {
    if (piece.kind == TokenKind::control || piece.kind == TokenKind::unused) continue;
    has_added_words |= piece.kind == TokenKind::user_defined;
    const bool continues = piece.kind == TokenKind::normal && piece.text.starts_with(continuation);
    piece.text = continues ? piece.text.substr(continuation.size()) : std::string(space_symbol) + piece.text;
    piece.kind = TokenKind::normal;
  }
  return has_added_words;
}

}  // namespace

void describe_word_piece(const TokenizerFiles& files, std::span<Piece> pieces, Recipe& recipe) {
  const Json model = files.tokenizer["model"];
  recipe.metadata.set_string("tokenizer.ggml.model", "bert");
  recipe.metadata.set_count("tokenizer.ggml.token_type_count",
                            files.config["type_vocab_size"] ? files.config["type_vocab_size"].count(0, UINT32_MAX) : 2);
  describe_normalizer(files, recipe);
  describe_bert_roles(files, pieces, recipe);

  const Json continuation = model["continuing_subword_prefix"];
  if (continuation.string_or("##").empty()) throw continuation.error("is empty, which is not supported");
  if (mark_word_starts(pieces, continuation.string_or("##"))) {
    recipe.notices.emplace_back(
        "the GGUF file cannot express words that were added to WordPiece: they are found only where a word starts");
  }
  const double longest = model["max_input_chars_per_word"].number_or(max_word_piece_characters);
  if (longest != max_word_piece_characters) {
    recipe.notices.push_back(fmt::format("the GGUF file cannot express max_input_chars_per_word, {}: Candor takes {}",
                                         longest, max_word_piece_characters));
  }
}

}  // namespace candor::conversion
