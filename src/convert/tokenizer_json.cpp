#include <algorithm>
#include <unordered_map>

#include "base/strings.h"
#include "convert/pieces.h"
#include "text/pre_tokenizer.h"

namespace candor::conversion {
namespace {

std::vector<Piece> read_pieces(const Json& vocabulary, std::uint32_t size) {
  std::vector<Piece> pieces(size);
  const auto entries = vocabulary.members();
  if (entries.empty()) throw vocabulary.error("has no tokens");
  for (const auto& [text, id] : entries) {
    if (id.number() >= size) {
      throw id.error(fmt::format("is {}, but the model has only {} tokens", id.number(), size),
                     "check that the tokenizer and the weights belong to the same model");
    }
    Piece& piece = pieces[id.count(0, size - 1)];
    if (piece.kind != TokenKind::unused) throw id.error(fmt::format("is also the id of {}", quote(piece.text)));
    piece = {.text = std::string(text), .kind = TokenKind::normal};
  }
  return pieces;
}

// Written as "a b" by older versions of the tokenizers library, and as ["a", "b"] by newer ones.
std::pair<std::string_view, std::string_view> read_merge(const Json& merge) {
  if (merge.is_string()) {
    const std::vector<std::string_view> parts = split(merge.string(), ' ');
    if (parts.size() == 2) return {parts[0], parts[1]};
  } else if (const std::vector<Json> parts = merge.items(); parts.size() == 2) {
    return {parts[0].string(), parts[1].string()};
  }
  throw merge.error("is not a pair of tokens");
}

void describe_merges(const Json& tokenizer, Recipe& recipe) {
  std::vector<std::string> merges;
  for (const Json& merge : tokenizer["model"]["merges"].items()) {
    const auto [left, right] = read_merge(merge);
    merges.push_back(fmt::format("{} {}", left, right));
  }
  recipe.metadata.set_strings("tokenizer.ggml.merges", std::move(merges));
}

std::vector<std::string> split_patterns(const Json& pre_tokenizer) {
  std::vector<std::string> patterns;
  for (const Json& step : pipeline_steps(pre_tokenizer)) {
    const std::string_view type = step["type"].string();
    if (type == "ByteLevel" && !step["add_prefix_space"].flag_or(false)) {
      if (step["use_regex"].flag_or(true)) patterns.emplace_back(byte_level_pattern);
    } else if (type == "Digits" && step["individual_digits"].flag_or(false)) {
      patterns.emplace_back(single_digit_pattern);
    } else if (type == "Split" && step["pattern"]["Regex"] && step["behavior"].string() == "Isolated") {
      patterns.emplace_back(step["pattern"]["Regex"].string());
    } else {
      throw unsupported_step(step);
    }
  }
  return patterns;
}

void describe_byte_level(const Json& tokenizer, Recipe& recipe) {
  const bool ignore_merges = tokenizer["model"]["ignore_merges"].flag_or(false);
  const std::vector<std::string> patterns = split_patterns(tokenizer["pre_tokenizer"]);
  const PreTokenizer* known = find_pre_tokenizer(patterns, ignore_merges);
  if (known == nullptr) {
    throw tokenizer["pre_tokenizer"].error(
        fmt::format("is an unknown pre-tokenizer: it cuts text by {}", quote(join(patterns, " then "))),
        "use a model of a family that Candor knows; docs/converting.md lists them");
  }
  const std::string name(known->names.front());
  if (known->ignore_merges != ignore_merges) {
    recipe.notices.push_back(fmt::format(
        "the tokenizer differs from {} in ignore_merges, which the GGUF file cannot express: rare words may be cut "
        "differently",
        name));
  }
  for (const Json& step : pipeline_steps(tokenizer["normalizer"])) {
    if (step["type"].string() != "NFC") throw unsupported_step(step);
    recipe.notices.emplace_back(
        "the GGUF file cannot express the tokenizer's NFC step: an accent typed apart from its letter stays apart");
  }
  recipe.metadata.set_string("tokenizer.ggml.model", "gpt2");
  recipe.metadata.set_string("tokenizer.ggml.pre", name);
  describe_merges(tokenizer, recipe);
}

bool replaces_spaces(const Json& step) {
  return step["type"].string() == "Replace" && step["pattern"]["String"].string_or("") == " " &&
         step["content"].string() == space_symbol;
}

// Gemma's tokenizers cut at spaces after they have replaced them all, and so never cut.
bool is_gemmas_pipeline(const Json& tokenizer) {
  const std::vector<Json> normalizers = pipeline_steps(tokenizer["normalizer"]);
  const std::vector<Json> cuts = pipeline_steps(tokenizer["pre_tokenizer"]);
  return normalizers.size() == 1 && replaces_spaces(normalizers[0]) && cuts.size() == 1 &&
         cuts[0]["type"].string() == "Split" && cuts[0]["pattern"]["String"].string_or("") == " ";
}

void describe_character_pairs(const Json& tokenizer, Recipe& recipe) {
  if (const Json whole = tokenizer["model"]["ignore_merges"]; whole.flag_or(false))
    throw whole.error("is set, which is supported only for byte-level tokenizers");
  recipe.metadata.set_string("tokenizer.ggml.model", "gemma4");
  recipe.metadata.set_flag("tokenizer.ggml.add_space_prefix", false);
  describe_merges(tokenizer, recipe);
}

// SentencePiece's handling of spaces is spelled either as two normalizers or as one pre-tokenizer.
bool adds_space_prefix(const Json& tokenizer) {
  bool adds = false;
  for (const Json& step : pipeline_steps(tokenizer["normalizer"])) {
    const std::string_view type = step["type"].string();
    if (type == "Prepend" && step["prepend"].string() == space_symbol) {
      adds = true;
    } else if (!replaces_spaces(step)) {
      throw unsupported_step(step);
    }
  }
  for (const Json& step : pipeline_steps(tokenizer["pre_tokenizer"])) {
    if (step["type"].string() != "Metaspace" || step["replacement"].string() != space_symbol) {
      throw unsupported_step(step);
    }
    adds |= step["prepend_scheme"].string_or("always") != "never" && step["add_prefix_space"].flag_or(true);
  }
  return adds;
}

// SentencePiece joins the pair that makes the highest-scoring token, so a token scores by the first merge that makes
// it.
void score_by_merges(const Json& merges, std::span<Piece> pieces) {
  std::unordered_map<std::string, std::size_t> ranks;
  for (const Json& merge : merges.items()) {
    const auto [left, right] = read_merge(merge);
    ranks.emplace(fmt::format("{}{}", left, right), ranks.size());
  }
  for (Piece& piece : pieces) {
    const auto found = ranks.find(piece.text);
    piece.score = -static_cast<float>(found != ranks.end() ? found->second : ranks.size());
  }
}

void mark_byte_pieces(std::span<Piece> pieces) {
  for (Piece& piece : pieces) {
    if (piece.text.size() == 6 && piece.text.starts_with("<0x") && piece.text.ends_with('>'))
      piece.kind = TokenKind::byte;
  }
}

}  // namespace

Error unsupported_step(const Json& step) {
  return step.error(fmt::format("is a kind of {} step that is not supported", quote(step["type"].string())),
                    "the converted model would cut text differently; use a GGUF file of this model");
}

std::vector<Json> pipeline_steps(const Json& stage) {
  if (!stage) return {};
  if (stage["type"].string() != "Sequence") return {stage};
  std::vector<Json> steps;
  for (const std::string_view list : {"normalizers", "pretokenizers", "processors"}) {
    for (const Json& item : stage[list].items()) {
      for (Json& step : pipeline_steps(item)) steps.push_back(std::move(step));
    }
  }
  return steps;
}

TokenizerModel tokenizer_model_of(const Json& tokenizer) {
  // Early versions of the tokenizers library wrote no type.
  const Json model = tokenizer["model"];
  if (model["type"].string_or(model["max_input_chars_per_word"] ? "WordPiece" : "") == "WordPiece")
    return TokenizerModel::word_piece;
  for (const Json& step : pipeline_steps(tokenizer["pre_tokenizer"])) {
    if (step["type"].string() == "ByteLevel") return TokenizerModel::byte_pair;
  }
  return is_gemmas_pipeline(tokenizer) ? TokenizerModel::character_pair : TokenizerModel::sentence_piece;
}

std::vector<Piece> read_tokenizer_json(const Json& tokenizer, Recipe& recipe) {
  const Json model = tokenizer["model"];
  const TokenizerModel kind = tokenizer_model_of(tokenizer);
  if (kind == TokenizerModel::word_piece) return read_pieces(model["vocab"], recipe.vocabulary_size);
  if (const std::string_view type = model["type"].string_or("BPE"); type != "BPE") {
    throw model["type"].error(fmt::format("is {}; only BPE and WordPiece tokenizers are supported", quote(type)));
  }
  for (const std::string_view affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!model[affix].string_or("").empty()) throw model[affix].error("is set, which is not supported");
  }
  std::vector<Piece> pieces = read_pieces(model["vocab"], recipe.vocabulary_size);
  if (kind == TokenizerModel::byte_pair) {
    describe_byte_level(tokenizer, recipe);
    return pieces;
  }
  mark_byte_pieces(pieces);
  if (kind == TokenizerModel::character_pair) {
    describe_character_pairs(tokenizer, recipe);
  } else {
    describe_sentence_piece(recipe, adds_space_prefix(tokenizer));
    score_by_merges(model["merges"], pieces);
  }
  return pieces;
}

}  // namespace candor::conversion
