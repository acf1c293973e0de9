#include "formats/ollama.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/strings.h"
#include "base/units.h"
#include "formats/gguf_edits.h"
#include "formats/plain_templates.h"

// All that differs in Ollama's files is in the table below. The facts are from Ollama's source at fb3076099: convert/
// and its history, llama/compat/, and model/models/, which was its own engine until 9db4bdbad.
namespace candor {
namespace {

constexpr const char* tokens_key = "tokenizer.ggml.tokens";
constexpr const char* types_key = "tokenizer.ggml.token_type";
constexpr const char* pre_key = "tokenizer.ggml.pre";

struct File {
  Gguf& gguf;
  Metadata& metadata;
  std::string architecture;  // As the file came.
  std::vector<std::string> left_out;

  std::string key(std::string_view name) const { return fmt::format("{}.{}", architecture, name); }
  bool has(std::string_view name) const { return metadata.contains(key(name)); }
  bool denies(std::string_view name) const { return metadata.find_flag(key(name)) == false; }
  bool has_tensor(std::string_view part) const { return find_tensor(gguf, part) != nullptr; }
  std::span<const std::string> tokens() const {
    return metadata.contains(tokens_key) ? metadata.strings(tokens_key) : std::span<const std::string>();
  }

  void default_to(std::string_view name, float value) const {
    if (!has(name)) metadata.set_number(key(name), value);
  }

  // Ollama keeps a model's chat format in a file of its own, in Go's language, or in its code.
  void default_template(std::string_view format, std::string_view ending = "") const {
    if (constexpr auto* name = "tokenizer.chat_template"; !metadata.contains(name))
      metadata.set_string(name, fmt::format("{}{}{}", plain_templates::only_plain_chats, format, ending));
  }

  void leave_out(std::string_view part, std::initializer_list<std::string_view> prefixes) {
    const auto [tensors, bytes] = remove_tensors(gguf, prefixes);
    if (tensors == 0) return;
    left_out.push_back(
        fmt::format("{} ({} tensor{}, {})", part, tensors, tensors == 1 ? "" : "s", format_bytes(bytes)));
  }
};

struct Difference {
  std::string_view architectures;        // Apart by spaces; none stands for all.
  bool (*shows)(const File&) = nullptr;  // Absent where `mend` does nothing to a file without the difference.
  void (*mend)(File&) = nullptr;
  std::string_view refused;  // Instead of `mend`: what the layout is called.
};

// The first converter wrote whether to add each special token, even the padding. Later ones are known by their keys.
bool is_ollamas_gemma3(const File& f) {
  return f.metadata.contains("tokenizer.ggml.add_padding_token") || f.has("vision.block_count") ||
         f.has("mm.tokens_per_image") || f.has("rope.local.freq_base") || f.has("rope.global.freq_base");
}

// How many of the last tokens are "[PAD0]", "[PAD1]" and so on.
std::size_t padding_tokens(const File& f) {
  const auto tokens = f.tokens();
  const auto first = std::find(tokens.rbegin(), tokens.rend(), "[PAD0]");
  const std::size_t count = first - tokens.rbegin() + 1;
  return first != tokens.rend() && tokens.back() == fmt::format("[PAD{}]", count - 1) ? count : 0;
}

// Of a damaged list it gives a value that its reader refuses.
std::int32_t whole(double number) {
  return number >= 0 && number < INT32_MAX ? static_cast<std::int32_t>(number) : INT32_MAX;
}

// Rows apply in this order.
constexpr std::array differences = {
    Difference{.architectures = "gemma3",
               .shows = [](const File& f) { return f.has_tensor("dense.0.weight"); },
               .refused = "EmbeddingGemma (tensor dense.0.weight)"},
    Difference{.architectures = "gemma3",
               .shows = [](const File& f) { return f.has("rope.scaling.extrapolation_factor"); },
               .refused = "Gemma 3 with Ollama's own YaRN (key rope.scaling.extrapolation_factor)"},
    Difference{.architectures = "qwen35 qwen35moe",
               .shows = [](const File& f) { return f.has_tensor("ssm_ba.weight") || f.has_tensor("ssm_in.weight"); },
               .refused = "Qwen3-Next's fused delta net (tensor ssm_ba or ssm_in)"},
    Difference{.architectures = "qwen35 qwen35moe",
               .shows = [](const File& f) { return f.denies("ssm.v_head_reordered"); },
               .refused = "value heads in Qwen3-Next's order (ssm.v_head_reordered is false)"},
    Difference{.architectures = "qwen3moe qwen35moe",
               .shows = [](const File& f) { return f.denies("norm_top_k_prob"); },
               .refused = "experts whose shares do not add up to 1 (norm_top_k_prob is false)"},
    Difference{.architectures = "llama",
               .shows = [](const File& f) { return f.has_tensor("ffn_gate.0.weight"); },
               .refused = "early Mixtral, with a tensor for each expert (such as ffn_gate.0.weight)"},

    // What llama.cpp keeps in a file of its own, or under other names, is inside the model.
    Difference{.architectures = "gemma3 gemma4 qwen35 qwen35moe",
               .mend =
                   [](File& f) {
                     f.leave_out("audio", {"a.", "mm.a."});
                     f.leave_out("vision", {"v.", "mm.", "model.vision_tower."});
                     f.leave_out("multi-token prediction", {"mtp."});
                   }},
    // The tokens that only fill the vocabulary up are user-defined, so that a text could spell one.
    Difference{.shows = [](const File& f) { return padding_tokens(f) > 0 && f.metadata.contains(types_key); },
               .mend =
                   [](File& f) {
                     constexpr std::int32_t unused = 5;
                     const std::vector<double> given = f.metadata.numbers(types_key);
                     if (given.size() != f.tokens().size()) return;  // For the tokenizer to refuse.
                     std::vector<std::int32_t> types(given.size(), unused);
                     for (std::size_t id = 0, end = given.size() - padding_tokens(f); id < end; ++id)
                       types[id] = whole(given[id]);
                     f.metadata.set_integers(types_key, types);
                   }},

    // Mixtral's w2 and w3 are taken for each other, as their shapes show.
    Difference{.architectures = "llama",
               .shows =
                   [](const File& f) {
                     const Tensor* up = find_tensor(f.gguf, "ffn_up_exps.weight");
                     const Tensor* down = find_tensor(f.gguf, "ffn_down_exps.weight");
                     const auto width = f.metadata.find_count(f.key("embedding_length"));
                     return up != nullptr && down != nullptr && up->columns() != width && down->columns() == width;
                   },
               .mend =
                   [](File& f) {
                     rename_tensors(f.gguf, "ffn_up_exps.weight", "w2");
                     rename_tensors(f.gguf, "ffn_down_exps.weight", "ffn_up_exps.weight");
                     rename_tensors(f.gguf, "w2", "ffn_down_exps.weight");
                   }},
    // Llama 3 may name no pre-tokenizer.
    Difference{.architectures = "llama",
               .shows =
                   [](const File& f) {
                     const auto tokens = f.tokens();
                     return tokens.size() > 128009 && tokens[128006] == "<|start_header_id|>" &&
                            tokens[128009] == "<|eot_id|>";
                   },
               .mend =
                   [](File& f) {
                     const std::string_view named = f.metadata.find_string(pre_key).value_or("");
                     if (named.empty() || named == "default") f.metadata.set_string(pre_key, "llama-bpe");
                   }},

    // File type 4 is Ollama's first number for MXFP4.
    Difference{.architectures = "gptoss gpt-oss",
               .shows = [](const File& f) { return f.metadata.find_count("general.file_type") == 4; },
               .mend = [](File& f) { f.metadata.set_count("general.file_type", 38); }},
    // YaRN and the pre-tokenizer were in the engine's code. Gate and up may take turns, row by row, in one tensor.
    Difference{.architectures = "gptoss",
               .mend =
                   [](File& f) {
                     if (!f.has("rope.scaling.type")) f.metadata.set_string(f.key("rope.scaling.type"), "yarn");
                     f.metadata.set_string(pre_key, "gpt-4o");
                     if (const auto width = f.metadata.find_count(f.key("feed_forward_length"));
                         width && !f.has("expert_feed_forward_length"))
                       f.metadata.set_count(f.key("expert_feed_forward_length"), *width);
                     f.default_template(plain_templates::gpt_oss);
                     f.metadata.set_string("general.architecture", "gpt-oss");
                     rename_keys(f.metadata, "gptoss.", "gpt-oss.");
                     rename_tensors(f.gguf, "attn_out.weight", "attn_output.weight");
                     rename_tensors(f.gguf, "attn_out.bias", "attn_output.bias");
                     rename_tensors(f.gguf, "attn_sinks", "attn_sinks.weight");
                     rename_tensors(f.gguf, "ffn_norm.weight", "post_attention_norm.weight");
                     unzip_tensors(f.gguf, "ffn_gate_up_exps.weight", 1, "ffn_gate_exps.weight", "ffn_up_exps.weight");
                     unzip_tensors(f.gguf, "ffn_gate_up_exps.bias", 0, "ffn_gate_exps.bias", "ffn_up_exps.bias");
                   }},

    // The converter that wrote this key also gave every model a soft cap of 30, which Gemma 3 does not have.
    Difference{.architectures = "gemma3",
               .shows = [](const File& f) { return f.has("rope.global.freq_base"); },
               .mend = [](File& f) { f.metadata.erase(f.key("final_logit_softcapping")); }},
    // Only the 4B, 12B and 27B stretch their positions, and their files do not say so.
    Difference{.architectures = "gemma3",
               .shows =
                   [](const File& f) {
                     const std::uint32_t layers = f.metadata.find_count(f.key("block_count")).value_or(0);
                     return is_ollamas_gemma3(f) && (layers == 34 || layers == 48 || layers == 62) &&
                            !f.has("rope.scaling.type");
                   },
               .mend =
                   [](File& f) {
                     f.metadata.set_string(f.key("rope.scaling.type"), "linear");
                     f.default_to("rope.scaling.factor", 8);
                   }},
    // The token that stands for an image has no row of weights.
    Difference{.architectures = "gemma3",
               .shows =
                   [](const File& f) {
                     const Tensor* table = find_tensor(f.gguf, "token_embd.weight");
                     return table != nullptr && f.tokens().size() > table->rows() &&
                            f.tokens()[table->rows()] == "<image_soft_token>";
                   },
               .mend =
                   [](File& f) {
                     for (const char* list : {tokens_key, types_key, "tokenizer.ggml.scores"})
                       shorten_list(f.metadata, list, find_tensor(f.gguf, "token_embd.weight")->rows());
                   }},
    // These were the engine's defaults.
    Difference{.architectures = "gemma3",
               .shows = is_ollamas_gemma3,
               .mend =
                   [](File& f) {
                     rename_keys(f.metadata, f.key("rope.global.freq_base"), f.key("rope.freq_base"));
                     rename_keys(f.metadata, f.key("rope.local.freq_base"), f.key("rope.freq_base_swa"));
                     f.default_to("rope.freq_base", 1e6F);
                     f.default_to("rope.freq_base_swa", 1e4F);
                     f.default_to("attention.layer_norm_rms_epsilon", 1e-6F);
                     if (constexpr auto* key = "tokenizer.ggml.add_space_prefix"; !f.metadata.contains(key))
                       f.metadata.set_flag(key, false);
                     f.default_template(plain_templates::gemma3);
                   }},

    // It is called SentencePiece, but its scores are only the ids: the merges count. Only the E2B and E4B
    // have an embedding for each layer.
    Difference{.architectures = "gemma4",
               .shows =
                   [](const File& f) {
                     return f.metadata.find_string("tokenizer.ggml.model") == "llama" &&
                            f.metadata.find_string(pre_key) == "gemma4";
                   },
               .mend =
                   [](File& f) {
                     f.metadata.set_string("tokenizer.ggml.model", "gemma4");
                     const bool is_small = f.metadata.find_count(f.key("embedding_length_per_layer_input")) > 0;
                     f.default_template(plain_templates::gemma4, is_small ? "" : plain_templates::gemma4_empty_thought);
                   }},
    Difference{.architectures = "gemma4",
               .mend = [](File& f) { rename_tensors(f.gguf, "ffn_gate_inp.per_expert_scale", "ffn_down_exps.scale"); }},

    Difference{.architectures = "qwen35 qwen35moe",
               .mend = [](File& f) { rename_tensors(f.gguf, "ssm_dt", "ssm_dt.bias"); }},
    // llama.cpp wants a fourth section, and so must find one in a file that `quantize` makes of this.
    Difference{.architectures = "qwen35 qwen35moe",
               .shows = [](const File& f) { return f.has("rope.dimension_sections"); },
               .mend =
                   [](File& f) {
                     const std::vector<double> given = f.metadata.numbers(f.key("rope.dimension_sections"));
                     if (given.size() != 3) return;
                     f.metadata.set_integers(f.key("rope.dimension_sections"),
                                             std::array{whole(given[0]), whole(given[1]), whole(given[2]), 0});
                   }},
    // KV heads are listed by layer, and a layer without any is a delta net.
    Difference{.architectures = "qwen35 qwen35moe",
               .shows =
                   [](const File& f) {
                     const std::string key = f.key("attention.head_count_kv");
                     return f.metadata.contains(key) && f.metadata.entries().at(key).is_array &&
                            std::ranges::count(f.metadata.numbers(key), 0) > 0;
                   },
               .mend =
                   [](File& f) {
                     MetadataValue recurrent{.type = MetadataType::boolean, .is_array = true};
                     const std::string key = f.key("attention.head_count_kv");
                     const std::vector<double> heads = f.metadata.numbers(key);
                     for (const double count : heads) recurrent.numbers.push_back(std::byte{count == 0});
                     f.metadata.set_count(key, whole(std::ranges::max(heads)));
                     f.metadata.set(f.key("attention.recurrent_layers"), std::move(recurrent));
                   }},
};

}  // namespace

std::vector<std::string> translate_ollama_layout(Gguf& file) {
  File f{file, file.metadata, std::string(file.metadata.find_string("general.architecture").value_or(""))};
  for (const Difference& row : differences) {
    if (!row.architectures.empty() && std::ranges::count(split(row.architectures, ' '), f.architecture) == 0) continue;
    if (row.shows != nullptr && !row.shows(f)) continue;
    if (row.mend == nullptr) {
      throw Error(fmt::format("this layout of {} is not supported: {}", f.architecture, row.refused),
                  "use a file that llama.cpp's present converter made, or another model");
    }
    row.mend(f);
  }
  return std::move(f.left_out);
}

}  // namespace candor
