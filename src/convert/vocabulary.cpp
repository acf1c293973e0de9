#include "convert/vocabulary.h"

#include <algorithm>
#include <charconv>
#include <map>

#include "convert/pieces.h"
#include "convert/token_roles.h"
#include "convert/word_piece.h"
#include "formats/identify.h"

namespace candor::conversion {
namespace {

namespace fs = std::filesystem;

// The scores that llama.cpp's converter gives.
constexpr float added_score = -1000;
constexpr float unused_score = -10000;

// Some tokenizers forget to mark their control tokens as special, and then a user could type them.
bool looks_like_control(std::string_view text) {
  return (text.starts_with("<|") && text.ends_with("|>")) || (text.starts_with("<｜") && text.ends_with("｜>")) ||
         (text.starts_with("<unused") && text.ends_with('>')) || text == "<pad>" || text == "<mask>";
}

// Three files may list the added tokens. The later ones here say more, and win.
std::map<std::uint64_t, Piece> read_added_tokens(const fs::path& folder, const TokenizerFiles& files) {
  std::map<std::uint64_t, Piece> added;
  const auto add = [&](std::uint64_t id, std::string_view text, bool special) {
    const TokenKind kind = special || looks_like_control(text) ? TokenKind::control : TokenKind::user_defined;
    added[id] = {std::string(text), added_score, kind};
  };
  const Json by_text = Json::read_optional(folder / "added_tokens.json");
  for (const auto& [text, id] : by_text.members()) add(id.count(0, UINT32_MAX), text, false);
  for (const Json& token : files.tokenizer["added_tokens"].items()) {
    add(token["id"].count(0, UINT32_MAX), token["content"].string(), token["special"].flag_or(false));
  }
  for (const auto& [digits, token] : files.settings["added_tokens_decoder"].members()) {
    std::uint64_t id = 0;
    const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), id);
    if (error != std::errc() || end != digits.data() + digits.size()) throw token.error("is not under a token's id");
    add(id, token["content"].string(), token["special"].flag_or(false));
  }
  return added;
}

void add_tokens(const std::map<std::uint64_t, Piece>& added, std::span<Piece> pieces, Recipe& recipe) {
  for (const auto& [id, piece] : added) {
    if (id >= pieces.size()) {
      recipe.notices.push_back(
          fmt::format("added tokens from {} on are left out: the model has no weights for them", quote(piece.text)));
      return;
    }
    pieces[id] = piece;
  }
}

// A user-defined token is looked for in the text as typed, before spaces become symbols.
void spell_spaces_plainly(std::string& text) {
  std::string plain;
  std::size_t start = 0;
  for (std::size_t at = 0; (at = text.find(space_symbol, start)) != std::string::npos;
       start = at + space_symbol.size()) {
    plain.append(text, start, at - start).push_back(' ');
  }
  text = plain + text.substr(start);
}

void adapt_to_character_pairs(std::span<Piece> pieces) {
  for (Piece& piece : pieces) {
    // Merges lead to and from a run of space symbols, which is not what a text is typed with.
    if (piece.kind == TokenKind::user_defined && piece.text.find(space_symbol) != std::string::npos)
      piece.kind = TokenKind::normal;
    if (std::count(gemma_reply_markers.begin(), gemma_reply_markers.end(), piece.text) > 0)
      piece.kind = TokenKind::user_defined;
  }
}

void store_pieces(std::vector<Piece> pieces, bool sentence_piece, Metadata& metadata) {
  std::vector<std::string> texts;
  std::vector<float> scores;
  std::vector<std::int32_t> kinds;
  for (Piece& piece : pieces) {
    if (piece.text.empty()) piece = {fmt::format("[PAD{}]", texts.size()), unused_score, TokenKind::unused};
    if (piece.kind == TokenKind::user_defined && sentence_piece) spell_spaces_plainly(piece.text);
    texts.push_back(std::move(piece.text));
    scores.push_back(piece.score);
    kinds.push_back(static_cast<std::int32_t>(piece.kind));
  }
  metadata.set_strings("tokenizer.ggml.tokens", std::move(texts));
  metadata.set_integers("tokenizer.ggml.token_type", kinds);
  if (sentence_piece) metadata.set_numbers("tokenizer.ggml.scores", scores);
}

}  // namespace

void describe_vocabulary(const fs::path& folder, const Json& config, Recipe& recipe) {
  const TokenizerFiles files{.tokenizer = Json::read_optional(folder / "tokenizer.json"),
                             .settings = Json::read_optional(folder / "tokenizer_config.json"),
                             .special_tokens = Json::read_optional(folder / "special_tokens_map.json"),
                             .generation = Json::read_optional(folder / "generation_config.json"),
                             .config = config};
  // Where both files describe a SentencePiece tokenizer, tokenizer.model is the original and has the true scores.
  TokenizerModel kind = tokenizer_model_of(files.tokenizer);
  const fs::path model = folder / "tokenizer.model";
  const bool has_bytes = kind == TokenizerModel::sentence_piece || kind == TokenizerModel::character_pair;
  const bool from_original = has_bytes && is_listed(model);
  if (from_original) kind = TokenizerModel::sentence_piece;
  std::vector<Piece> pieces =
      from_original ? read_tokenizer_model(model, recipe) : read_tokenizer_json(files.tokenizer, recipe);
  if (has_bytes) {
    const auto is_byte = [](const Piece& piece) { return piece.kind == TokenKind::byte; };
    if (std::none_of(pieces.begin(), pieces.end(), is_byte)) {
      throw Error("the tokenizer neither works on bytes nor falls back to them, which is not supported");
    }
  }
  if (const Json prefix = files.settings["add_prefix_space"]; prefix && kind == TokenizerModel::sentence_piece)
    describe_sentence_piece(recipe, prefix.flag_or(true));
  add_tokens(read_added_tokens(folder, files), pieces, recipe);
  if (kind == TokenizerModel::word_piece) {
    describe_word_piece(files, pieces, recipe);
  } else {
    describe_token_roles(files, pieces, recipe);
  }
  if (kind == TokenizerModel::character_pair) {
    adapt_to_character_pairs(pieces);
    recipe.metadata.set_flag("tokenizer.ggml.add_bos_token", true);
  }
  store_pieces(std::move(pieces), kind == TokenizerModel::sentence_piece, recipe.metadata);
}

}  // namespace candor::conversion
