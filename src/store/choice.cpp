#include "store/choice.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/log.h"
#include "base/strings.h"
#include "formats/model_file.h"
#include "quant/weight_type.h"
#include "store/printable.h"

namespace candor::store {
namespace {

constexpr std::string_view extension = ".gguf";
constexpr std::string_view dynamic_prefix = "UD-";  // Unsloth's mark for its own mixes.
constexpr std::size_t max_tags_listed = 60;
constexpr std::size_t max_gguf_files = 100000;

// Nearest to Q4_K_M in size and quality first.
constexpr auto default_order = std::to_array<std::string_view>(
    {"Q4_K_M",  "Q4_K",   "Q4_K_L",  "Q4_K_XL", "Q5_K_M",    "Q5_K",   "Q5_K_S", "Q4_K_S",  "Q5_K_L",
     "Q5_K_XL", "IQ4_XS", "IQ4_NL",  "MXFP4",   "MXFP4_MOE", "Q4_0",   "Q4_1",   "Q5_0",    "Q5_1",
     "Q6_K",    "Q6_K_L", "Q6_K_XL", "Q8_0",    "F16",       "BF16",   "F32",    "Q3_K_XL", "Q3_K_L",
     "Q3_K_M",  "IQ3_M",  "Q3_K_S",  "IQ3_S",   "IQ3_XS",    "IQ3_XXS"});

bool has(std::string_view text, std::string_view part) { return text.find(part) != std::string_view::npos; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool is_quantized_type(std::string_view word) {
  return (word.size() > 1 && is_digit(word.back()) && is_one_of(word.substr(0, word.size() - 1), {"Q", "IQ", "TQ"})) ||
         is_one_of(word, {"MXFP4", "NVFP4"});
}

bool is_variant(std::string_view word) {
  return (word.size() == 1 && is_digit(word[0])) ||
         is_one_of(word, {"K", "S", "M", "L", "P", "XL", "XXL", "XS", "XXS", "NL", "R4", "R8", "MOE"});
}

// The last quantized type in `name` with its variants, else the last float type.
std::string find_label(std::string_view name) {
  std::string text = to_upper(name);
  std::replace_if(
      text.begin(), text.end(), [](unsigned char c) { return std::isalnum(c) == 0; }, '_');
  const std::vector<std::string_view> words = split(text, '_');
  std::string quantized;
  std::string floating;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (is_one_of(words[i], {"F16", "BF16", "F32"})) floating = words[i];
    if (is_one_of(words[i], {"FP16", "FP32"})) floating = fmt::format("F{}", words[i].substr(2));
    if (!is_quantized_type(words[i])) continue;
    quantized = fmt::format("{}{}", i > 0 && words[i - 1] == "UD" ? dynamic_prefix : "", words[i]);
    for (std::size_t next = i + 1; next < words.size() && is_variant(words[next]); ++next) {
      // A number belongs to the type only after an underscore: Q4_0_4_8, but not Q8_0-2 or Q4_K_M.1.
      if (is_digit(words[next][0]) && name[words[next].data() - text.data() - 1] != '_') break;
      quantized += fmt::format("_{}", words[next]);
    }
  }
  return quantized.empty() ? floating : quantized;
}

std::string_view without_prefix(std::string_view quantization) {
  return quantization.substr(quantization.starts_with(dynamic_prefix) ? dynamic_prefix.size() : 0);
}

bool is_companion(std::string_view path) {
  const std::string name = to_lower(file_name(path));
  return has(to_lower(path), "mmproj") || name.starts_with("mtp-") || name.starts_with("eagle3-") ||
         name.starts_with("dflash-") || name.starts_with(".") || (has(name, "imatrix") && find_label(name).empty());
}

// The path without its extension and its shard numbers, in lower case.
std::string stem(const std::string& path) {
  constexpr std::string_view shard_suffix = "-00001-of-00002";
  std::string text = to_lower(path);
  if (!text.ends_with(extension)) text += extension;
  const bool sharded = shard_names(text).size() > 1;
  text.resize(text.size() - extension.size() - (sharded ? shard_suffix.size() : 0));
  return text;
}

std::string list_tags(std::span<const GgufModel> models) {
  std::vector<std::string> tags;
  for (const GgufModel& model : models.first(std::min(models.size(), max_tags_listed))) {
    tags.push_back(printable(model.tag));
  }
  if (models.size() > tags.size()) tags.push_back(fmt::format("and {} more", models.size() - tags.size()));
  return join(tags, ", ");
}

// Says so if another model than `chosen` has its quantization. The same model in shards is not another.
void mention_rivals(std::span<const GgufModel> models, const GgufModel& chosen, std::string_view source) {
  std::vector<GgufModel> rivals;
  std::copy_if(models.begin(), models.end(), std::back_inserter(rivals), [&](const GgufModel& model) {
    return model.quantization == chosen.quantization && !model.doubtful &&
           file_name(stem(model.shards[0])) != file_name(stem(chosen.shards[0]));
  });
  if (rivals.empty()) return;
  log::notice(fmt::format("{} has several such files: using {}; after a colon, you can name {}", source,
                          printable(chosen.shards[0]), list_tags(rivals)));
}

}  // namespace

bool is_unreadable(const GgufModel& model) {
  if (model.quantization.empty()) return false;
  // These name mixes, not types.
  if (is_one_of(without_prefix(model.quantization), {"IQ2_M", "IQ3_XS", "IQ3_M", "MXFP4_MOE"})) return false;
  const std::vector<std::string_view> words = split(without_prefix(model.quantization), '_');
  if (words.size() == 1) return !find_weight_type(words[0]);
  // Only a K type has mixes of the same layout: Q4_0_4_8 and Q4_K_R4 are other layouts.
  const bool mix = words.size() == 3 && words[1] == "K" && !words[2].starts_with('R');
  return (words.size() > 2 && !mix) || !find_weight_type(fmt::format("{}_{}", words[0], words[1]));
}

std::string quantization_in_name(std::string_view path) {
  const std::string label = find_label(file_name(path));
  return label.empty() ? find_label(path.substr(0, path.rfind('/'))) : label;
}

std::size_t preference(std::string_view quantization) {
  return std::find(default_order.begin(), default_order.end(), without_prefix(quantization)) - default_order.begin();
}

bool tag_is_quantization(std::string_view tag, std::string_view quantization) {
  std::string wanted = to_upper(tag);
  if (wanted.starts_with("FP")) wanted.erase(1, 1);
  return !wanted.empty() && (wanted == quantization || wanted == without_prefix(quantization));
}

bool tag_is_file(std::string_view tag, const std::string& path) {
  const std::string wanted = stem(std::string(tag));
  return wanted == stem(path) || wanted == file_name(stem(path));
}

std::vector<GgufModel> find_gguf_models(std::span<const std::string> paths) {
  std::vector<GgufModel> models;
  std::set<std::string> seen;
  for (const std::string& path : paths) {
    if (!to_lower(path).ends_with(extension) || is_companion(path) || seen.contains(path)) continue;
    const GgufModel& model = models.emplace_back(GgufModel{.shards = shard_names(path),
                                                           .quantization = quantization_in_name(path),
                                                           .doubtful = has(to_lower(file_name(path)), "imatrix")});
    seen.insert(model.shards.begin(), model.shards.end());
    if (seen.size() > max_gguf_files) throw Error(fmt::format("there are more than {} GGUF files", max_gguf_files));
  }
  const auto rank = [](const GgufModel& model) {
    // Among unreadable types the order hardly matters; among equals, one file beats shards and a plain name a long one.
    return std::tuple(model.doubtful, is_unreadable(model), preference(model.quantization), model.quantization.size(),
                      model.shards.size(), model.shards[0].size(), std::string_view(model.shards[0]));
  };
  std::sort(models.begin(), models.end(), [&](const GgufModel& a, const GgufModel& b) { return rank(a) < rank(b); });

  std::set<std::string> taken;
  for (GgufModel& model : models) {
    const bool by_quantization =
        !model.doubtful && !model.quantization.empty() && taken.insert(model.quantization).second;
    model.tag = by_quantization ? model.quantization : model.shards[0];
  }
  return models;
}

void check_readable(std::span<const GgufModel> models, const GgufModel& chosen, std::string_view source) {
  if (!is_unreadable(chosen)) return;
  std::vector<GgufModel> others;
  std::remove_copy_if(models.begin(), models.end(), std::back_inserter(others), is_unreadable);
  throw Error(fmt::format("Candor cannot run {} weights, as in {}", chosen.quantization, source),
              others.empty() ? "look for a repository with Q4_K_M, Q5_K_M, Q6_K, Q8_0 or safetensors"
                             : "after a colon, name one of " + list_tags(others));
}

const GgufModel& choose_gguf_model(std::span<const GgufModel> models, std::string_view tag, std::string_view source) {
  const auto first = [&](auto matches) { return std::find_if(models.begin(), models.end(), matches); };
  auto chosen = first([&](const GgufModel& model) {
    return !model.doubtful && (tag.empty() || tag_is_quantization(tag, model.quantization));
  });
  if (chosen != models.end()) {
    if (tag.empty() && models.size() > 1 && chosen->quantization != default_order[0]) {
      log::notice(fmt::format("{} has no {}: using {} out of {}", source, default_order[0], printable(chosen->tag),
                              list_tags(models)));
    } else if (tag.empty() && chosen->quantization != default_order[0]) {
      log::info(fmt::format("using {}, the only model in {}", printable(chosen->tag), source));
    }
    mention_rivals(models, *chosen, source);
    return *chosen;
  }
  chosen = first([&](const GgufModel& model) { return equal_ignoring_case(tag, model.shards[0]); });
  if (chosen == models.end()) chosen = first([&](const GgufModel& model) { return tag_is_file(tag, model.shards[0]); });
  if (chosen != models.end()) return *chosen;

  const std::string remedy = fmt::format("it has {}\nname one after a colon", list_tags(models));
  if (tag.empty()) throw Error(fmt::format("{} has no file that is clearly a model", source), remedy);
  if (is_companion(tag)) throw Error(fmt::format("{} only accompanies a model, and cannot be run", quote(tag)), remedy);
  throw Error(fmt::format("{} has no quantization or file {}", source, quote(tag)), remedy);
}

}  // namespace candor::store
