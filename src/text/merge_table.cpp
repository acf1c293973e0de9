#include "text/merge_table.h"

#include "formats/metadata.h"
#include "text/vocabulary.h"

namespace candor {
namespace {

std::uint64_t pair_of(Token left, Token right) {
  return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
}

}  // namespace

MergeTable::MergeTable(const Metadata& metadata, const Vocabulary& vocabulary) {
  const auto merges = metadata.strings("tokenizer.ggml.merges");
  rules_.resize(merges.size());
  by_pair_ = HashIndex(merges.size());
  std::string joined;
  for (std::uint32_t rank = 0; rank < merges.size(); ++rank) {
    const std::string_view merge = merges[rank];
    const std::size_t space = merge.find(' ', 1);
    if (space == std::string_view::npos) {
      throw damaged_vocabulary(fmt::format("merge {}, {}, is not two tokens and a space", rank, quote(merge)));
    }
    const auto left = vocabulary.find(merge.substr(0, space));
    const auto right = vocabulary.find(merge.substr(space + 1));
    const auto result = vocabulary.find_normal(joined.assign(merge).erase(space, 1));
    if (!left || !right || !result) continue;
    const std::uint64_t pair = pair_of(*left, *right);
    rules_[rank] = {pair, *result};
    by_pair_.insert(pair, rank, [&](std::uint32_t other) { return rules_[other].pair == pair; });
  }
}

std::optional<Merge> MergeTable::operator()(const Symbol& left, const Symbol& right) const {
  const std::uint64_t pair = pair_of(left.token, right.token);
  const auto rank = by_pair_.find(pair, [&](std::uint32_t other) { return rules_[other].pair == pair; });
  if (!rank) return std::nullopt;
  return Merge{*rank, rules_[*rank].result};
}

}  // namespace candor
