#include "base/log.h"
#include "formats/metadata.h"
#include "text/byte_alphabet.h"
#include "text/encoder.h"
#include "text/merge_table.h"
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
      : vocabulary_(vocabulary),
        pre_tokenizer_(read_pre_tokenizer(metadata)),
        splitter_(pre_tokenizer_),
        merges_(metadata, vocabulary) {}

  Framing framing() const override { return pre_tokenizer_.add_bos ? Framing::bos : Framing::none; }

  void append(std::string_view text, std::vector<Token>& tokens) const override {
    Merger merger;
    std::vector<Symbol> symbols;
    std::string spelling;
    splitter_.split(text, [&](std::string_view word) {
      if (pre_tokenizer_.ignore_merges && word.size() <= Vocabulary::max_token_bytes) {
        spelling.clear();
        append_spelled(word, spelling);
        if (const auto token = vocabulary_.find_normal(spelling)) return tokens.push_back(*token);
      }
      symbols.clear();
      for (std::uint32_t at = 0; at < word.size(); ++at)
        symbols.push_back({at, at + 1, vocabulary_.byte_token(word[at])});
      for (const Symbol& symbol : merger.merge(symbols, merges_)) tokens.push_back(symbol.token);
    });
  }

 private:
  const Vocabulary& vocabulary_;
  const PreTokenizer& pre_tokenizer_;
  WordSplitter splitter_;
  MergeTable merges_;
};

}  // namespace

std::unique_ptr<Encoder> make_byte_pair_encoder(const Metadata& metadata, const Vocabulary& vocabulary) {
  return std::make_unique<BytePairEncoder>(metadata, vocabulary);
}

}  // namespace candor
