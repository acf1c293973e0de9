#include "text/pre_tokenizer.h"

#include <algorithm>

#include "base/error.h"
#include "base/strings.h"

namespace candor {
namespace {

constexpr std::string_view llama3_pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
                                            R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen2_pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                           R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view qwen35_pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N})"
                                            R"(| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view o200k_pattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view tekken_pattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

// The patterns are those of the models' tokenizer.json files; names and defaults are llama.cpp's (llama-vocab.cpp).
// A pattern may backtrack over a run of characters only if some alternative then consumes that run: this is what keeps
// the time linear.
const std::vector<PreTokenizer>& pre_tokenizers() {
  static const std::vector<PreTokenizer> table = {
      {.names = {"llama-bpe", "llama3", "llama-v3", "falcon3", "falcon-h1", "pixtral", "midm-2.0", "lfm2"},
       .patterns = {llama3_pattern},
       .ignore_merges = true,
       .add_bos = true},
      {.names = {"smaug-bpe", "dbrx"}, .patterns = {llama3_pattern}},
      {.names = {"tekken"}, .patterns = {tekken_pattern}, .ignore_merges = true, .add_bos = true},
      {.names = {"qwen2", "deepseek-r1-qwen", "stablelm2", "megrez", "kormo", "f2llmv2"}, .patterns = {qwen2_pattern}},
      {.names = {"qwen35"}, .patterns = {qwen35_pattern}},
      {.names = {"gpt-4o", "llama4"}, .patterns = {o200k_pattern}, .ignore_merges = true},
      {.names = {"smollm", "starcoder", "refact", "command-r", "codeshell", "exaone", "minerva-7b"},
       .patterns = {single_digit_pattern, byte_level_pattern}},
      {.names = {"deepseek-coder"},
       .patterns = {"[\r\n]", R"(\s?\p{L}+)", R"(\s?\p{P}+)", "[\u4E00-\u9FA5\u0800-\u4E00\uAC00-\uD7FF]+",
                    single_digit_pattern}},
      {.names = {"gpt-2", "phi-2", "mpt", "olmo", "gigachat", "a.x-4.0", "mellum", "trillion"},
       .patterns = {byte_level_pattern}},
      {.names = {"default"},
       .patterns = {R"([\p{P}\$\+<=>\^~\|]+)", byte_level_pattern, R"(\p{N}+)", "[0-9][0-9][0-9]"}},
  };
  return table;
}

// Files write a line break in a pattern either as itself or as an escape.
std::string escape_line_breaks(std::string_view pattern) {
  std::string escaped;
  for (const char c : pattern) {
    if (c == '\r' || c == '\n') {
      escaped += c == '\r' ? "\\r" : "\\n";
    } else {
      escaped += c;
    }
  }
  return escaped;
}

}  // namespace

const PreTokenizer& pre_tokenizer_named(std::string_view name) {
  std::vector<std::string> known;
  for (const PreTokenizer& entry : pre_tokenizers()) {
    if (std::find(entry.names.begin(), entry.names.end(), name) != entry.names.end()) return entry;
    known.emplace_back(entry.names.front());
  }
  throw Error(fmt::format("unknown pre-tokenizer {}", quote(name)),
              fmt::format("use a model with one of these, or an alias of one: {}", join(known, ", ")));
}

const PreTokenizer* find_pre_tokenizer(std::span<const std::string> patterns, bool ignore_merges) {
  const auto same = [](std::string_view a, std::string_view b) {
    return escape_line_breaks(a) == escape_line_breaks(b);
  };
  const PreTokenizer* found = nullptr;
  for (const PreTokenizer& entry : pre_tokenizers()) {
    if (!std::equal(patterns.begin(), patterns.end(), entry.patterns.begin(), entry.patterns.end(), same)) continue;
    if (found == nullptr || entry.ignore_merges == ignore_merges) found = &entry;
  }
  return found;
}

}  // namespace candor
