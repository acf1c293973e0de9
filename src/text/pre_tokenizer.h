#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace candor {

// How a family of byte-level BPE models cuts text into words before merging.
struct PreTokenizer {
  std::vector<std::string_view> names;  // Values of tokenizer.ggml.pre; the first is the one to write.
  // As tokenizer.json spells them. Each in turn cuts the pieces so far into its matches and the text between them.
  std::vector<std::string_view> patterns;
  bool ignore_merges = false;  // A word that is a token is taken whole.
  bool add_bos = false;        // Unless the file says otherwise.
};

// The patterns behind tokenizer.json's steps ByteLevel (with use_regex) and Digits (with individual_digits).
inline constexpr std::string_view byte_level_pattern =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr std::string_view single_digit_pattern = R"(\p{N})";

// An unknown name is an error.
const PreTokenizer& pre_tokenizer_named(std::string_view name);

// The pre-tokenizer with a tokenizer.json's patterns, in their order, or null. Where several have them, the model's
// `ignore_merges` decides.
const PreTokenizer* find_pre_tokenizer(std::span<const std::string> patterns, bool ignore_merges);

}  // namespace candor
