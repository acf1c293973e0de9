// Each test turns a tiny model into the file that Ollama's converter would have made of it, and runs both.

#include "formats/ollama.h"

#include <algorithm>
#include <deque>

#include "engine/embed.h"
#include "engine/fixture.h"
#include "formats/properties.h"
#include "models/model.h"
#include "support/expect_error.h"
#include "text/byte_alphabet.h"
#include "text/chat.h"
#include "text/tokenizer.h"

namespace candor::test {
namespace {

using Strings = std::vector<std::string>;

constexpr std::int32_t normal = 1;
constexpr std::int32_t control = 3;
constexpr std::int32_t user_defined = 4;
constexpr std::int32_t unused = 5;
constexpr std::int32_t byte = 6;
constexpr std::uint32_t vocabulary_size = 270;

// "lC" and "bc" are tokens only where the wrong tokenizer is at work.
constexpr std::string_view sample_text = "camelCase abc [PAD1] 42 é, and enough text to pass the window of 20 tokens";

struct Tokens {
  Strings spellings;
  std::vector<std::int32_t> types;

  void add(const Strings& more, std::int32_t type) {
    spellings.insert(spellings.end(), more.begin(), more.end());
    types.resize(spellings.size(), type);
  }

  // llama.cpp numbers the filling by id, and Ollama from 0.
  void store(Metadata& metadata, std::int32_t filling = unused) const {
    Tokens all = *this;
    for (std::size_t id = spellings.size(); id < vocabulary_size; ++id)
      all.add({fmt::format("[PAD{}]", filling == unused ? id : id - spellings.size())}, filling);
    metadata.set_strings("tokenizer.ggml.tokens", all.spellings);
    metadata.set_integers("tokenizer.ggml.token_type", all.types);
  }
};

Tokens byte_pairs() {
  Tokens tokens;
  for (int value = 0; value < 256; ++value) {
    std::string spelling;
    append_spelled(std::string(1, static_cast<char>(value)), spelling);
    tokens.add({spelling}, normal);
  }
  tokens.add({"lC", "42"}, normal);
  return tokens;
}

Tokens sentence_pieces(std::int32_t byte_type = byte) {
  Tokens tokens;
  tokens.add({"<pad>", "<eos>", "<bos>", "<start_of_turn>", "<end_of_turn>"}, control);
  for (int value = 0; value < 256; ++value) tokens.add({fmt::format("<0x{:02X}>", value)}, byte_type);
  tokens.add({"▁", "a", "b", "c", "ab", "bc", "x", "y", "z"}, normal);
  return tokens;
}

struct Layout {
  Metadata metadata;
  std::vector<Tensor> tensors;

  void rename(std::string_view from, std::string_view to) {
    bool found = false;
    for (Tensor& tensor : tensors) {
      if (!tensor.name.ends_with(from)) continue;
      tensor.name.replace(tensor.name.size() - from.size(), from.size(), to);
      found = true;
    }
    EXPECT_TRUE(found) << from;
  }

  Tensor take(const std::string& name) {
    const auto found = std::ranges::find(tensors, name, &Tensor::name);
    Tensor taken = tensors.at(found - tensors.begin());
    tensors.erase(found);
    return taken;
  }

  // Of 32 bytes each.
  void add(const Strings& names) {
    static constexpr std::array<std::byte, 32> zeros{};
    for (const std::string& name : names) tensors.push_back({.name = name, .shape = {8}, .data = zeros});
  }
};

class Ollama : public testing::Test {
 protected:
  // Leaves `ollama` a copy of `upstream`.
  void begin(const std::string& architecture, std::uint32_t layers = 4) {
    tiny.emplace(TinyShape{.architecture = architecture,
                           .vocabulary = vocabulary_size,
                           .layers = layers,
                           .width = 32,
                           .ffn_width = 64,
                           .head_width = 16,
                           .types = {architecture == "gpt-oss" ? WeightType::mxfp4 : WeightType::f32}});
    upstream = {tiny->metadata, tiny->weights.tensors()};
    Metadata& keys = upstream.metadata;
    if (architecture.starts_with("gemma")) {
      sentence_pieces().store(keys);
      keys.set_string("tokenizer.ggml.model", architecture == "gemma4" ? "gemma4" : "llama");
      keys.set_strings("tokenizer.ggml.merges", {"a b", "b c"});
      keys.set_flag("tokenizer.ggml.add_space_prefix", false);
      keys.set_count("tokenizer.ggml.bos_token_id", 2);
      keys.set_count("tokenizer.ggml.eos_token_id", 1);
    } else {
      byte_pairs().store(keys);
      keys.set_string("tokenizer.ggml.model", "gpt2");
      keys.set_string("tokenizer.ggml.pre", architecture == "gpt-oss" ? "gpt-4o" : "qwen35");
      keys.set_strings("tokenizer.ggml.merges", {"l C", "4 2"});
    }
    ollama = upstream;
  }

  const ModelFile& open(const Layout& layout) {
    const auto path = folder.path() / fmt::format("sha256-{}", files_.size());
    write_gguf(path, layout.metadata, layout.tensors);
    return files_.emplace_back(path);
  }

  static std::vector<Token> tokens_of(const ModelFile& file) { return Tokenizer(file.metadata()).encode(sample_text); }

  static Logits logits_of(const ModelFile& file) {
    const std::uint32_t layers =
        file.metadata().count(fmt::format("{}.block_count", file.metadata().string("general.architecture")));
    const bool embeds = is_embedding_model(file.metadata());
    Engine engine(file, {.model = {.embeddings = embeds}, .context = 128}, {{cpu::make_device(1), layers}});
    if (!embeds) return feed(engine, tokens_of(file));
    Logits embedding;
    embed(engine, std::array{tokens_of(file)},
          [&](std::size_t, std::span<const float> values) { embedding.assign(values.begin(), values.end()); });
    return embedding;
  }

  // Returns the notices.
  std::string expect_twins() {
    const ModelFile& expected = open(upstream);
    const ModelFile& actual = open(ollama);
    EXPECT_EQ(tokens_of(actual), tokens_of(expected));
    EXPECT_EQ(actual.parameters(), expected.parameters());
    EXPECT_EQ(actual.tensor_bytes(), expected.tensor_bytes());
    testing::internal::CaptureStderr();
    EXPECT_EQ(relative_error(logits_of(actual), logits_of(expected)), 0);
    return testing::internal::GetCapturedStderr();
  }

  void begin_gpt_oss() {
    begin("gpt-oss", 2);
    upstream.metadata.set_number("gpt-oss.rope.scaling.factor", 32);
    upstream.metadata.set_count("gpt-oss.rope.scaling.original_context_length", 16);
    tiny->weights.add_vector("blk.0.attn_output.bias", 32, 0);
    upstream.tensors.push_back(tiny->weights.tensors().back());
    ollama = {{}, upstream.tensors};
    for (const auto& [key, value] : upstream.metadata.entries())
      ollama.metadata.set(key.starts_with("gpt-oss") ? "gptoss" + key.substr(7) : key, value);
    upstream.metadata.set_string("gpt-oss.rope.scaling.type", "yarn");
    ollama.metadata.set_string("general.architecture", "gptoss");
    ollama.metadata.set_count("general.file_type", 4);
    ollama.metadata.set_string("tokenizer.ggml.pre", "default");
    byte_pairs().store(ollama.metadata, user_defined);
    ollama.rename("attn_output.weight", "attn_out.weight");
    ollama.rename("attn_output.bias", "attn_out.bias");
    ollama.rename("attn_sinks.weight", "attn_sinks");
    ollama.rename("post_attention_norm.weight", "ffn_norm.weight");
  }

  // One tensor from several, whose rows or biases follow each other or take turns.
  void fuse(const std::string& pattern, const Strings& parts, const char* whole, bool taking_turns) {
    const auto name = [&](const std::string& part) { return fmt::format(fmt::runtime(pattern), part); };
    const std::size_t axis = pattern.ends_with("bias") ? 0 : 1;
    std::vector<Tensor> sources;
    for (const std::string& part : parts) sources.push_back(ollama.take(name(part)));
    Tensor fused = sources[0];
    fused.name = name(whole);
    for (const Tensor& source : std::span(sources).subspan(1)) fused.shape[axis] += source.shape[axis];
    std::vector<std::byte>& bytes = fused_.emplace_back();
    const std::size_t turn = !taking_turns ? fused.data.size() : axis == 0 ? sizeof(float) : fused.row_bytes();
    for (std::size_t at = 0; at < sources[0].data.size(); at += turn) {
      for (const Tensor& source : sources)
        std::copy_n(&source.data[at], std::min(turn, source.data.size()), std::back_inserter(bytes));
    }
    fused.data = bytes;
    ollama.tensors.push_back(fused);
  }

  void fuse_gpt_oss() {
    for (const char* pattern : {"blk.0.{}.weight", "blk.0.{}.bias", "blk.1.{}.weight", "blk.1.{}.bias"}) {
      fuse(pattern, {"attn_q", "attn_k", "attn_v"}, "attn_qkv", false);
      fuse(pattern, {"ffn_gate_exps", "ffn_up_exps"}, "ffn_gate_up_exps", true);
    }
  }

  TemporaryFolder folder;
  std::optional<TinyModel> tiny;
  Layout upstream;
  Layout ollama;

 private:
  std::deque<ModelFile> files_;
  std::deque<std::vector<std::byte>> fused_;
};

TEST_F(Ollama, GptOssHasOtherNames) {
  begin_gpt_oss();
  EXPECT_EQ(expect_twins(), "");
  EXPECT_EQ(open(ollama).metadata().count("general.file_type"), 38);
  EXPECT_EQ(open(ollama).metadata().count("gpt-oss.expert_feed_forward_length"), 64);
}

TEST_F(Ollama, GptOssMayHaveFusedTensors) {
  begin_gpt_oss();
  fuse_gpt_oss();
  EXPECT_EQ(expect_twins(), "");
  const auto tensors = open(ollama).tensors();
  const Tensor& gate = *std::ranges::find(tensors, "blk.1.ffn_gate_exps.weight", &Tensor::name);
  const Tensor& up = *std::ranges::find(tensors, "blk.1.ffn_up_exps.weight", &Tensor::name);
  EXPECT_EQ(up.row(0).data(), gate.row(0).data() + gate.row_bytes()) << "the matrices were copied";
}

TEST_F(Ollama, Gemma3WithVisionLacksKeysAndHasATokenTooMany) {
  begin("gemma3", 34);
  upstream.metadata.set_number("gemma3.attention.layer_norm_rms_epsilon", 1e-6F);
  upstream.metadata.set_number("gemma3.rope.freq_base", 1e6F);
  upstream.metadata.set_string("gemma3.rope.scaling.type", "linear");
  upstream.metadata.set_number("gemma3.rope.scaling.factor", 8);
  ollama.metadata.erase("gemma3.attention.layer_norm_rms_epsilon");
  ollama.metadata.erase("tokenizer.ggml.add_space_prefix");
  ollama.metadata.set_count("gemma3.vision.block_count", 27);
  Tokens tokens = sentence_pieces();
  tokens.add({"<image_soft_token>"}, user_defined);
  tokens.store(ollama.metadata);
  ollama.metadata.set_numbers("tokenizer.ggml.scores", std::vector<float>(tokens.types.size()));
  ollama.add({"v.blk.0.attn_q.weight", "mm.mm_soft_emb_norm.weight"});
  EXPECT_EQ(expect_twins(),
            "notice: Candor uses only this file's text model, and leaves out vision (2 tensors, 64 bytes)\n");
}

TEST_F(Ollama, Gemma3WithoutVisionHasOtherKeysAndAFalseSoftCap) {
  begin("gemma3");
  upstream.metadata.set_number("gemma3.rope.freq_base", 5000);
  upstream.metadata.set_number("gemma3.rope.freq_base_swa", 300);
  ollama.metadata.set_number("gemma3.rope.global.freq_base", 5000);
  ollama.metadata.set_number("gemma3.rope.local.freq_base", 300);
  ollama.metadata.set_number("gemma3.final_logit_softcapping", 30);
  ollama.metadata.erase("tokenizer.ggml.add_space_prefix");
  EXPECT_EQ(expect_twins(), "");
}

TEST_F(Ollama, Gemma3GetsATemplateUnlessItHasOne) {
  begin("gemma3");
  ollama.metadata.set_flag("tokenizer.ggml.add_padding_token", false);
  const auto render = [&](const std::vector<Message>& messages) {
    const Metadata& metadata = open(ollama).metadata();
    const Tokenizer tokenizer(metadata);
    return std::string(Chat(tokenizer, metadata).render(messages).view());
  };
  EXPECT_EQ(render({{"system", "Be brief."}, {"user", " a\n"}, {"assistant", "b"}, {"user", "c"}}),
            "<bos><start_of_turn>user\nBe brief.\n\na<end_of_turn>\n<start_of_turn>model\nb<end_of_turn>\n"
            "<start_of_turn>user\nc<end_of_turn>\n<start_of_turn>model\n");
  EXPECT_EQ(render({{"user", "a"}}), "<bos><start_of_turn>user\na<end_of_turn>\n<start_of_turn>model\n");
  EXPECT_ERROR(render({{"tool", "a"}}), "a turn of tool is not supported");
  ollama.metadata.set_string("tokenizer.chat_template", "its own");
  EXPECT_EQ(render({{"user", "a"}}), "its own");
}

TEST_F(Ollama, Gemma4MisnamesItsTokenizerAndItsExpertsScales) {
  begin("gemma4");
  RandomTensors& weights = tiny->weights;
  weights.add_matrix("blk.1.ffn_gate_inp", WeightType::f32, 3, 32);
  weights.add_stack("blk.1.ffn_gate_exps", WeightType::f32, 3, 64, 32);
  weights.add_stack("blk.1.ffn_up_exps", WeightType::f32, 3, 64, 32);
  weights.add_stack("blk.1.ffn_down_exps", WeightType::f32, 3, 32, 64);
  weights.add_vector("blk.1.ffn_down_exps.scale", 3, 1);
  for (const char* name :
       {"ffn_gate_inp.scale", "pre_ffw_norm_2.weight", "post_ffw_norm_1.weight", "post_ffw_norm_2.weight"})
    weights.add_vector(fmt::format("blk.1.{}", name), 32, 1);
  upstream.tensors = weights.tensors();
  upstream.metadata.set_count("gemma4.expert_count", 3);
  upstream.metadata.set_count("gemma4.expert_used_count", 2);

  ollama = upstream;
  ollama.rename("ffn_down_exps.scale", "ffn_gate_inp.per_expert_scale");
  ollama.metadata.set_string("tokenizer.ggml.model", "llama");
  ollama.metadata.set_string("tokenizer.ggml.pre", "gemma4");
  ollama.metadata.erase("tokenizer.ggml.add_space_prefix");
  sentence_pieces(normal).store(ollama.metadata);
  ollama.add({"a.conv1d.0.weight", "mm.a.fc.weight", "v.clamp_data", "mm.input_projection.weight",
              "model.vision_tower.std_bias"});
  EXPECT_TRUE(expect_twins().ends_with("audio (2 tensors, 64 bytes), vision (3 tensors, 96 bytes)\n"));
}

TEST_F(Ollama, Qwen35ListsItsHeadsByLayer) {
  for (const std::string architecture : {"qwen35", "qwen35moe"}) {
    begin(architecture);
    ollama.rename("ssm_dt.bias", "ssm_dt");
    ollama.metadata.erase(architecture + ".full_attention_interval");
    ollama.metadata.set_integers(architecture + ".attention.head_count_kv", std::array{0, 2, 0, 2});
    ollama.metadata.set_integers(architecture + ".rope.dimension_sections", std::array{3, 3, 2});
    ollama.metadata.set_flag(architecture + ".ssm.v_head_reordered", true);
    if (architecture == "qwen35moe") {
      ollama.metadata.set_count("qwen35moe.feed_forward_length", 0);
      ollama.metadata.set_count("qwen35moe.expert_feed_forward_length", 64);
      ollama.metadata.set_count("qwen35moe.expert_shared_feed_forward_length", 64);
      ollama.metadata.set_flag("qwen35moe.norm_top_k_prob", true);
    }
    byte_pairs().store(ollama.metadata, user_defined);
    ollama.add({"v.patch_embed.weight", "mtp.fc.weight", "mtp.layers.0.attn_q.weight"});
    EXPECT_TRUE(
        expect_twins().ends_with("vision (1 tensor, 32 bytes), multi-token prediction (2 tensors, 64 bytes)\n"));
    EXPECT_EQ(open(ollama).metadata().numbers(architecture + ".rope.dimension_sections"),
              (std::vector{3.0, 3.0, 2.0, 0.0}));
  }
}

TEST_F(Ollama, Llama3MayNameNoPreTokenizer) {
  begin("llama");
  Tokens tokens = byte_pairs();
  while (tokens.types.size() < 128006) tokens.add({fmt::format("t{}", tokens.types.size())}, normal);
  tokens.add({"<|start_header_id|>", "<|end_header_id|>", "<|eom_id|>", "<|eot_id|>"}, control);
  tokens.store(ollama.metadata);
  EXPECT_EQ(open(ollama).metadata().string("tokenizer.ggml.pre"), "qwen35");
  ollama.metadata.set_string("tokenizer.ggml.pre", "llama-bpe");
  const std::vector<Token> expected = tokens_of(open(ollama));
  ollama.metadata.set_string("tokenizer.ggml.pre", "default");
  EXPECT_EQ(tokens_of(open(ollama)), expected);
  ollama.metadata.erase("tokenizer.ggml.pre");
  EXPECT_EQ(tokens_of(open(ollama)), expected);
}

TEST_F(Ollama, MixtralHasUpAndDownSwapped) {
  begin("llama", 1);
  RandomTensors& weights = tiny->weights;
  weights.add_matrix("blk.0.ffn_gate_inp", WeightType::f32, 3, 32);
  weights.add_stack("blk.0.ffn_gate_exps", WeightType::f32, 3, 64, 32);
  weights.add_stack("blk.0.ffn_up_exps", WeightType::f32, 3, 64, 32);
  weights.add_stack("blk.0.ffn_down_exps", WeightType::f32, 3, 32, 64);
  upstream.tensors = weights.tensors();
  for (const char* dense : {"gate", "up", "down"}) upstream.take(fmt::format("blk.0.ffn_{}.weight", dense));
  upstream.metadata.set_count("llama.expert_count", 3);
  upstream.metadata.set_count("llama.expert_used_count", 2);
  ollama = upstream;
  std::swap(ollama.tensors.back().name, ollama.tensors.at(ollama.tensors.size() - 2).name);
  EXPECT_EQ(expect_twins(), "");
}

TEST_F(Ollama, Qwen3OnlyFillsItsVocabularyDifferently) {
  for (const char* architecture : {"qwen3", "qwen3moe"}) {
    begin(architecture);
    byte_pairs().store(ollama.metadata, user_defined);
    EXPECT_EQ(expect_twins(), "");
  }
}

// Ollama's converter only adds keys.
TEST_F(Ollama, EncodersAreTheSame) {
  for (const std::string architecture : {"bert", "nomic-bert"}) {
    begin(architecture);
    Tokens tokens;
    tokens.add({"[UNK]", "[CLS]", "[SEP]"}, control);
    tokens.add({"▁camel", "case", "▁a", "bc"}, normal);
    tokens.store(upstream.metadata);
    upstream.metadata.set_string("tokenizer.ggml.model", "bert");
    ollama = upstream;
    tokens.store(ollama.metadata, user_defined);
    ollama.metadata.set_string("tokenizer.ggml.pre", "default");
    ollama.metadata.set_flag("tokenizer.ggml.add_cls_token", false);
    ollama.metadata.set_flag(architecture + ".normalize_embeddings", true);
    ollama.metadata.set_flag(architecture + ".attention.causal", false);
    EXPECT_EQ(expect_twins(), "");
  }
}

TEST_F(Ollama, UpstreamFilesStayAsTheyAre) {
  for (const std::string& architecture : tiny_architectures()) {
    begin(architecture, architecture == "gemma3" ? 34 : 2);
    const ModelFile& file = open(upstream);
    const auto same_entry = [](const auto& a, const auto& b) {
      return a.first == b.first && a.second.numbers == b.second.numbers && a.second.strings == b.second.strings;
    };
    EXPECT_TRUE(std::ranges::equal(file.metadata().entries(), upstream.metadata.entries(), same_entry)) << architecture;
    EXPECT_TRUE(std::ranges::equal(file.tensors(), upstream.tensors, {}, &Tensor::name, &Tensor::name)) << architecture;
  }
}

// The names that the translation looks for, in any combination and with any kind of value.
TEST_F(Ollama, AnyMixtureIsTranslatedOrRefused) {
  const Strings architectures = {"gptoss", "gemma3", "gemma4", "qwen35", "llama"};
  const Strings keys = {"rope.global.freq_base", "vision.block_count",      "block_count",
                        "embedding_length",      "attention.head_count_kv", "norm_top_k_prob"};
  const Strings lists = {"tokenizer.ggml.tokens", "tokenizer.ggml.token_type", "tokenizer.ggml.scores"};
  const Strings parts = {"blk.0.ffn_gate_up_exps.weight",
                         "blk.0.ffn_gate_up_exps.bias",
                         "blk.0.attn_out.weight",
                         "blk.0.ffn_up_exps.weight",
                         "token_embd.weight",
                         "v.blk",
                         "blk.",
                         "blk.0.ssm_dt"};
  begin("gpt-oss", 1);
  std::mt19937 random(11);
  const auto any = [&](const Strings& names) { return names[random() % names.size()]; };
  int translated = 0;
  for (int round = 0; round < 2000; ++round) {
    const std::string architecture = any(architectures);
    Gguf file{.metadata = upstream.metadata, .tensors = upstream.tensors};
    file.metadata.set_string("general.architecture", architecture);
    file.tensors[random() % file.tensors.size()].name = any(parts);
    for (int edit = 0; edit < 2; ++edit) {
      const std::string key = random() % 2 == 0 ? any(lists) : architecture + "." + any(keys);
      if (const unsigned kind = random() % 3; kind == 0) {
        file.metadata.set_count(key, 34);
      } else if (kind == 1) {
        file.metadata.set_integers(key, std::vector<std::int32_t>(random() % 4, static_cast<int>(random() % 2) - 1));
      } else {
        file.metadata.set_strings(key, Strings(random() % 3 * vocabulary_size, any({"[PAD0]", "<image_soft_token>"})));
      }
    }
    if (!succeeds([&] { translate_ollama_layout(file); })) continue;
    ++translated;
    for (const Tensor& tensor : file.tensors)
      ASSERT_EQ((tensor.row_in_data(tensor.rows() - 1) + 1) * tensor.row_bytes(), tensor.data.size()) << tensor.name;
  }
  EXPECT_GT(translated, 200);
  EXPECT_LT(translated, 1900);
}

TEST_F(Ollama, OtherLayoutsAreRefusedByName) {
  for (const auto& [architecture, tensor, message] : std::vector<std::array<std::string, 3>>{
           {"gemma3", "dense.0.weight", "EmbeddingGemma"},
           {"qwen35moe", "blk.0.ssm_ba.weight", "Qwen3-Next's fused delta net"},
           {"llama", "blk.0.ffn_gate.0.weight", "early Mixtral"},
           {"qwen35", "blk.0.ssm_dt", "\"blk.0.ssm_dt.bias\" is there under two names"},
           {"gemma4", "blk.0.unheard_of.weight", "blk.0.unheard_of.weight"},
           {"qwen3", "v.patch_embed.weight", "v.patch_embed.weight"}}) {
    begin(architecture);
    ollama.add({tensor});
    EXPECT_ERROR(logits_of(open(ollama)), message);
  }
  for (const auto& [architecture, key] : {std::pair{"qwen35", "ssm.v_head_reordered"},
                                          {"qwen3moe", "norm_top_k_prob"},
                                          {"gemma3", "rope.scaling.extrapolation_factor"}}) {
    begin(architecture);
    ollama.metadata.set_flag(fmt::format("{}.{}", architecture, key), false);
    EXPECT_ERROR(open(ollama), key);
  }
  begin_gpt_oss();
  ollama.add({"blk.0.ffn_gate_up_exps.weight"});
  EXPECT_ERROR(open(ollama), "\"blk.0.ffn_gate_up_exps.weight\" cannot be two");
  EXPECT_ERROR(weight_type_from_number(4), "Ollama");
}

}  // namespace
}  // namespace candor::test
