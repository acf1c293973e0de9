#include "text/tokenizer.h"

#include <algorithm>
#include <array>

#include "base/units.h"
#include "formats/metadata.h"
#include "text/added_tokens.h"
#include "text/encoder.h"
#include "text/marked_text.h"
#include "text/vocabulary.h"

namespace candor {
namespace {

constexpr std::size_t max_text_bytes = 256 * MiB;

struct Scheme {
  std::string_view name;
  TokenizerModel model;
  std::unique_ptr<Encoder> (*make_encoder)(const Metadata&, const Vocabulary&);
};

constexpr std::array schemes = {Scheme{"gpt2", TokenizerModel::byte_pair, make_byte_pair_encoder},
                                Scheme{"llama", TokenizerModel::sentence_piece, make_sentence_piece_encoder},
                                Scheme{"gemma4", TokenizerModel::character_pair, make_character_pair_encoder},
                                Scheme{"bert", TokenizerModel::word_piece, make_word_piece_encoder}};

const Scheme& read_scheme(const Metadata& metadata) {
  const std::string_view name = metadata.string("tokenizer.ggml.model");
  for (const Scheme& scheme : schemes) {
    if (scheme.name == name) return scheme;
  }
  throw Error(fmt::format("unknown tokenizer model {}", quote(name)),
              "use a model with one of these: gpt2 (byte-level BPE), llama (SentencePiece), gemma4, bert (WordPiece)");
}

// `token` if it is to be added to every text.
std::optional<Token> read_added(const Metadata& metadata, std::string_view name, std::optional<Token> token,
                                bool by_default, bool always) {
  const std::string key = fmt::format("tokenizer.ggml.add_{}_token", name);
  if (!always && !metadata.find_flag(key).value_or(by_default)) return std::nullopt;
  if (token) return token;
  throw damaged_vocabulary(
      always ? fmt::format("every text needs {} token, but there is none", name == "bos" ? "a start" : "an end")
             : fmt::format("{} is true, but there is no such token", key));
}

}  // namespace

struct Tokenizer::Parts {
  Parts(const Metadata& metadata, const Scheme& scheme)
      : vocabulary(metadata, scheme.model),
        added_tokens(vocabulary),
        encoder(scheme.make_encoder(metadata, vocabulary)) {
    const Framing framing = encoder->framing();
    prefix = read_added(metadata, "bos", vocabulary.bos(), framing == Framing::bos, framing >= Framing::always_bos);
    suffix = read_added(metadata, "eos", vocabulary.eos(), false, framing == Framing::always_both);
  }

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

Tokenizer::Tokenizer(const Metadata& metadata) : parts_(std::make_unique<Parts>(metadata, read_scheme(metadata))) {}
Tokenizer::Tokenizer(Tokenizer&& other) noexcept = default;
Tokenizer& Tokenizer::operator=(Tokenizer&& other) noexcept = default;
Tokenizer::~Tokenizer() = default;

std::vector<Token> Tokenizer::encode(std::string_view text, EncodeOptions options) const {
  const Parts& parts = *parts_;
  std::vector<Token> tokens;
  if (options.add_special && parts.prefix) tokens.push_back(*parts.prefix);
  parts.append(
      text, [&](Token token, std::size_t) { return options.parse_control || !parts.vocabulary.is_reserved(token); },
      tokens);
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
bool Tokenizer::frames_replies() const { return parts_->vocabulary.frames_replies(); }

}  // namespace candor
