#include "base/log.h"
#include "formats/metadata.h"
#include "text/byte_alphabet.h"
#include "text/encoder.h"
#include "text/merger.h"
#include "text/vocabulary.h"
#include "text/word_splitter.h"

namespace candor {
namespace {

const PreTokenizer& read_pre_tokenizer(const Metadata& metadata) {
  const std::string_view name = metadata.find_string("tokenizer.ggml.pre").value_or("");
  if (!name.empty()) return pre_tokenizer_named(name);
  log::notice(
      "the model names no pre-tokenizer (tokenizer.ggml.pre), so \"default\" is used, which may split text differently "
      "from training and worsen the answers; a newer conversion of the model names one");
  return pre_tokenizer_named("default");
}

class BytePairEncoder : public Encoder {
 public:
  BytePairEncoder(const Metadata& metadata, const Vocabulary& vocabulary)
      : vocabulary_(vocabulary), pre_tokenizer_(read_pre_tokenizer(metadata)), splitter_(pre_tokenizer_) {
    read_merges(metadata.strings("tokenizer.ggml.merges"));
  }

  bool adds_bos_by_default() const override { return pre_tokenizer_.add_bos; }

  void append(std::string_view text, std::vector<Token>& tokens) const override {
    Merger merger;
    std::vector<Symbol> symbols;
    std::string spelling;
    const auto rule = [this](const Symbol& left, const Symbol& right) {
      return find_merge(pair_of(left.token, right.token));
    };
    splitter_.split(text, [&](std::string_view word) {
      if (pre_tokenizer_.ignore_merges && word.size() <= Vocabulary::max_token_bytes) {
        spelling.clear();
        append_spelled(word, spelling);
        if (const auto token = find_normal(spelling)) return tokens.push_back(*token);
      }
      symbols.clear();
      for (std::uint32_t at = 0; at < word.size(); ++at)
        symbols.push_back({at, at + 1, vocabulary_.byte_token(word[at])});
      for (const Symbol& symbol : merger.merge(symbols, rule)) tokens.push_back(symbol.token);
    });
  }

 private:
  struct Rule {
    std::uint64_t pair;
    Token result;
  };

  static std::uint64_t pair_of(Token left, Token right) {
    return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
  }

  std::optional<Token> find_normal(std::string_view spelling) const {
    const auto token = vocabulary_.find(spelling);
    return token && vocabulary_.kind(*token) == TokenKind::normal ? token : std::nullopt;
  }

  std::optional<Merge> find_merge(std::uint64_t pair) const {
    const auto rank = by_pair_.find(pair, [&](std::uint32_t other) { return rules_[other].pair == pair; });
    if (!rank) return std::nullopt;
    return Merge{*rank, rules_[*rank].result};
  }

  void read_merges(std::span<const std::string> merges) {
    rules_.resize(merges.size());
    by_pair_ = HashIndex(merges.size());
    std::string joined;
    for (std::uint32_t rank = 0; rank < merges.size(); ++rank) {
      const std::string_view merge = merges[rank];
      const std::size_t space = merge.find(' ', 1);
      if (space == std::string_view::npos) {
        throw damaged_vocabulary(fmt::format("merge {}, {}, is not two tokens and a space", rank, quote(merge)));
      }
      const auto left = vocabulary_.find(merge.substr(0, space));
      const auto right = vocabulary_.find(merge.substr(space + 1));
      const auto result = find_normal(joined.assign(merge).erase(space, 1));
      // Merging must not arrive at a control token, or at text that is no token.
      if (!left || !right || !result) continue;
      const std::uint64_t pair = pair_of(*left, *right);
      rules_[rank] = {pair, *result};
      by_pair_.insert(pair, rank, [&](std::uint32_t other) { return rules_[other].pair == pair; });
    }
  }

  const Vocabulary& vocabulary_;
  const PreTokenizer& pre_tokenizer_;
  WordSplitter splitter_;
  std::vector<Rule> rules_;  // By rank.
  HashIndex by_pair_;
};

}  // namespace

std::unique_ptr<Encoder> make_byte_pair_encoder(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<BytePairEncoder>(metadata, vocabulary);
}

}  // namespace candor
