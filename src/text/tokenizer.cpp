#include "text/tokenizer.h"

#include <algorithm>

#include "base/units.h"
#include "formats/metadata.h"
#include "text/added_tokens.h"
#include "text/encoder.h"
#include "text/marked_text.h"
#include "text/vocabulary.h"

namespace candor {
namespace {

constexpr std::size_t max_text_bytes = 256 * MiB;

TokenizerModel read_model(const Metadata& metadata) {
  const std::string_view name = metadata.string("tokenizer.ggml.model");
  if (name == "gpt2") return TokenizerModel::byte_pair;
  if (name == "llama") return TokenizerModel::sentence_piece;
  throw Error(fmt::format("unknown tokenizer model {}", quote(name)),
              "use a model with one of these: gpt2 (byte-level BPE), llama (SentencePiece)");
}

// `token` if the file asks for it to be added to every text.
std::optional<Token> read_added(const Metadata& metadata, std::string_view name, std::optional<Token> token,
                                bool by_default) {
  const std::string key = fmt::format("tokenizer.ggml.add_{}_token", name);
  if (!metadata.find_flag(key).value_or(by_default)) return std::nullopt;
  if (!token) throw damaged_vocabulary(fmt::format("{} is true, but there is no such token", key));
  return token;
}

}  // namespace

struct Tokenizer::Parts {
  Parts(const Metadata& metadata, TokenizerModel model)
      : vocabulary(metadata, model),
        added_tokens(vocabulary),
        encoder(model == TokenizerModel::byte_pair ? make_byte_pair_encoder(metadata, vocabulary)
                                                   : make_sentence_piece_encoder(metadata, vocabulary)),
        prefix(read_added(metadata, "bos", vocabulary.bos(), encoder->adds_bos_by_default())),
        suffix(read_added(metadata, "eos", vocabulary.eos(), false)) {}

  // `allowed(token, offset)` says whether an added token's spelling at that place is the token.
  void append(std::string_view text, FunctionRef<bool(Token, std::size_t)> allowed, std::vector<Token>& tokens) const {
    if (text.size() > max_text_bytes) {
      throw Error(
          fmt::format("the text has {}; the limit is {}", format_bytes(text.size()), format_bytes(max_text_bytes)));
    }
    std::size_t done = 0;
    for (std::size_t at = 0; at < text.size();) {
      const auto token = added_tokens.longest_prefix(text.substr(at), [&](Token found) { return allowed(found, at); });
      if (!token) {
        ++at;
        continue;
      }
      if (at > done) encoder->append(text.substr(done, at - done), tokens);
      tokens.push_back(*token);
      done = at += vocabulary.spelling(*token).size();
    }
    if (text.size() > done) encoder->append(text.substr(done), tokens);
  }

  Token checked(Token token) const {
    if (token >= 0 && token < static_cast<Token>(vocabulary.size())) return token;
    throw Error(fmt::format("there is no token {} in a vocabulary of {}", token, vocabulary.size()));
  }

  Vocabulary vocabulary;
  AddedTokens added_tokens;
  std::unique_ptr<Encoder> encoder;
  std::optional<Token> prefix;
  std::optional<Token> suffix;
};

Tokenizer::Tokenizer(const Metadata& metadata) : parts_(std::make_unique<Parts>(metadata, read_model(metadata))) {}
Tokenizer::Tokenizer(Tokenizer&& other) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&& other) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::vector<Token> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  const Parts& parts = *parts_;
  std::vector<Token> tokens;
  if (options.add_special && parts.prefix) tokens.push_back(*parts.prefix);
  parts.append(
      text, [&](Token token, std::size_t) { return options.parse_control || !is_control(token); }, tokens);
  if (options.add_special && parts.suffix) tokens.push_back(*parts.suffix);
  return tokens;
}

std::vector<Token> Tokenizer::encode_marked(const MarkedText& text) const {
  const Vocabulary& vocabulary = parts_->vocabulary;
  const auto allowed = [&](Token token, std::size_t at) {
    return !vocabulary.is_reserved(token) ||
           text.origin(at, at + vocabulary.spelling(token).size()) == Origin::chat_template;
  };
  std::vector<Token> tokens;
  parts_->append(text.view(), allowed, tokens);
  return tokens;
}

std::string_view Tokenizer::bytes(Token token) const { return parts_->vocabulary.bytes(parts_->checked(token)); }
bool Tokenizer::is_control(Token token) const { return parts_->vocabulary.is_control(parts_->checked(token)); }

bool Tokenizer::is_end_of_generation(Token token) const {
  return std::binary_search(end_of_generation().begin(), end_of_generation().end(), token);
}

std::span<const Token> Tokenizer::end_of_generation() const { return parts_->vocabulary.end_of_generation(); }
std::size_t Tokenizer::size() const { return parts_->vocabulary.size(); }
std::optional<Token> Tokenizer::bos() const { return parts_->vocabulary.bos(); }
std::optional<Token> Tokenizer::eos() const { return parts_->vocabulary.eos(); }
bool Tokenizer::adds_bos() const { return parts_->prefix.has_value(); }

}  // namespace candor
