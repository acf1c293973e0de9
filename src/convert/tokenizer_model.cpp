#include <cmath>
#include <cstring>

#include "base/file.h"
#include "base/units.h"
#include "convert/pieces.h"
#include "formats/identify.h"

// tokenizer.model is a protocol buffer. The field numbers and defaults are those of sentencepiece_model.proto.
namespace candor::conversion {
namespace {

constexpr std::uint64_t max_file_bytes = 64 * MiB;  // Real ones have up to 5.

struct Field {
  std::uint64_t number = 0;
  std::uint64_t integer = 0;
  std::string_view bytes;  // Of any field that is not a varint.
};

std::string_view take_bytes(std::string_view& message, std::uint64_t count) {
  if (count > message.size()) throw damaged_file("it is truncated: a field runs past its end");
  const std::string_view bytes = message.substr(0, count);
  message.remove_prefix(count);
  return bytes;
}

std::uint64_t take_varint(std::string_view& message) {
  std::uint64_t value = 0;
  for (unsigned shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<unsigned char>(take_bytes(message, 1).front());
    value |= std::uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  throw damaged_file("a number is longer than 64 bits");
}

Field take_field(std::string_view& message) {
  const std::uint64_t tag = take_varint(message);
  switch (tag % 8) {
    case 0:
      return {.number = tag / 8, .integer = take_varint(message)};
    case 1:
      return {.number = tag / 8, .bytes = take_bytes(message, 8)};
    case 2:
      return {.number = tag / 8, .bytes = take_bytes(message, take_varint(message))};
    case 5:
      return {.number = tag / 8, .bytes = take_bytes(message, 4)};
    default:
      throw damaged_file(fmt::format("a field has the unknown wire type {}", tag % 8));
  }
}

Field find_field(std::string_view message, std::uint64_t number, std::uint64_t default_integer = 0) {
  Field found{.integer = default_integer};
  while (!message.empty()) {
    if (const Field field = take_field(message); field.number == number) found = field;
  }
  return found;
}

// SentencePiece's numbers for the kinds of token are GGUF's.
Piece read_piece(std::string_view message) {
  Piece piece{.text = std::string(find_field(message, 1).bytes)};
  const std::string_view score = find_field(message, 2).bytes;
  if (score.size() == sizeof piece.score) std::memcpy(&piece.score, score.data(), score.size());
  const std::uint64_t kind = find_field(message, 3, 1).integer;
  if (kind == 0 || kind > static_cast<std::uint64_t>(TokenKind::byte) || !std::isfinite(piece.score)) {
    throw damaged_file(fmt::format("token {} has a bad type or score", quote(piece.text)));
  }
  piece.kind = static_cast<TokenKind>(kind);
  return piece;
}

std::vector<Piece> read_model(std::string_view model, Recipe& recipe) {
  // The tag of the first piece.
  if (!model.starts_with('\n')) throw wrong_kind_of_file(std::as_bytes(std::span(model)), "SentencePiece");
  const std::string_view trainer = find_field(model, 2).bytes;
  const std::string_view normalizer = find_field(model, 3).bytes;
  if (trainer.empty() || normalizer.empty()) throw damaged_file("it is truncated: its settings are missing");
  constexpr std::uint64_t bpe = 2;
  if (find_field(trainer, 3).integer != bpe) throw Error("only BPE models of SentencePiece are supported, not unigram");
  if (find_field(trainer, 24).integer != 0) throw Error("treat_whitespace_as_suffix is not supported");
  if (!find_field(normalizer, 2).bytes.empty() || find_field(normalizer, 4, 1).integer != 0) {
    recipe.notices.emplace_back(
        "the tokenizer normalizes characters or repeated spaces, which the GGUF file cannot express: such text is cut "
        "as it stands");
  }
  describe_sentence_piece(recipe, find_field(normalizer, 3, 1).integer != 0);

  std::vector<Piece> pieces;
  while (!model.empty()) {
    const Field field = take_field(model);
    if (field.number != 1) continue;
    if (pieces.size() == recipe.vocabulary_size) {
      throw Error(fmt::format("it has more tokens than the model's {}", recipe.vocabulary_size),
                  "check that the tokenizer and the weights belong to the same model");
    }
    pieces.push_back(read_piece(field.bytes));
  }
  pieces.resize(recipe.vocabulary_size);
  return pieces;
}

}  // namespace

std::vector<Piece> read_tokenizer_model(const std::filesystem::path& path, Recipe& recipe) {
  const std::string model = read_file(path, max_file_bytes);
  try {
    return read_model(model, recipe);
  } catch (const Error& error) {
    throw error.about(path.string());
  }
}

void describe_sentence_piece(Recipe& recipe, bool add_space_prefix) {
  recipe.metadata.set_string("tokenizer.ggml.model", "llama");
  recipe.metadata.set_string("tokenizer.ggml.pre", "default");
  recipe.metadata.set_flag("tokenizer.ggml.add_space_prefix", add_space_prefix);
}

}  // namespace candor::conversion
