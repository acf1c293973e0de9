#include <cmath>
#include <numbers>

#include "models/architectures.h"

namespace candor::models {
namespace {

float root(std::uint64_t size) { return std::sqrt(static_cast<float>(size)); }

// [rows, layers * part_width]: the small models give each layer an embedding of its own.
Value layer_embeddings(Builder& b, const Config& c, Value x, std::uint64_t part_width) {
  const Scope model = b.root();
  const std::uint64_t width = c.layers * part_width;
  Value sum = model.embed("per_layer_token_embd", c.vocabulary, width, {.factor = root(part_width)});
  Projection projection = model.projection("per_layer_model_proj", c.width, width);
  projection.factor /= root(c.width);
  sum += model.norm(b.matmul(x, {projection}), "per_layer_proj_norm", c.norm_epsilon, part_width);
  return sum *= 1 / std::numbers::sqrt2_v<float>;
}

// A dense block and, in a layer with a router, experts beside it. The norms come in pairs, which a GPU does as one.
Value feed_forward(const Layer& layer, Value x) {
  Builder& b = layer.builder();
  const Config& c = layer.c;
  const Value dense = gated_ffn(layer, layer.norm(x, "ffn_norm"), Activation::gelu);
  if (!layer.has("ffn_gate_inp")) return dense;

  const WeightId scale = b.weight(layer.full_name("ffn_gate_inp.scale"), {c.width}, WeightUse::vector);
  const Value normed = b.record(op::Norm{.in = x, .scale = scale, .epsilon = c.norm_epsilon}, c.width);
  const Value expert_input = layer.norm(x, "pre_ffw_norm_2");
  const WeightId router =
      b.weight(layer.full_name("ffn_gate_inp.weight"), {c.width, expert_count(c)}, WeightUse::matrix);
  const Value scores = b.matmul(normed, {{.matrix = router, .factor = 1 / root(c.width)}});
  const Value routed = experts(layer, expert_input, scores, Activation::gelu);
  Value sum = layer.norm(dense, "post_ffw_norm_1");
  return sum += layer.norm(routed, "post_ffw_norm_2");
}

// Adds the feed-forward block's result to the stream, and then what the sum lets through of the layer's embedding.
Value add_with_embedding(const Layer& layer, Value x, Value branch, Columns embedding) {
  const Config& c = layer.c;
  const op::Adapter adapter{.in = branch,
                            .stream = x,
                            .in_scale = layer.vector("post_ffw_norm", c.width),
                            .out_scale = layer.vector("post_norm", c.width),
                            .epsilon = c.norm_epsilon,
                            .down = layer.projection("inp_gate", c.width, embedding.count),
                            .up = layer.projection("proj", embedding.count, c.width),
                            .gated = embedding};
  return layer.builder().record(adapter, c.width);
}

// Windowed and global layers differ in all of this.
struct LayerKind {
  std::uint32_t head_width;
  Rope rope;
  std::optional<CacheId> latest_cache;
};

}  // namespace

// Gemma 4 is Gemma 3 with normed values, wider heads in global layers and a factor after each layer. Its last layers
// may attend over the cache of the last earlier layer of their kind.
Value gemma4(Builder& b, const Config& c) {
  LayerKind global{c.head_width, make_rope(b, c, {RopePairs::halves})};
  LayerKind local{c.head_width_under("_swa", c.head_width),
                  make_rope(b, c, {.pairs = RopePairs::halves, .windowed = true, .scaled = false, .base = 10000})};
  const std::uint32_t sharing_layers = c.count("attention.shared_kv_layers");
  const std::uint64_t part_width = c.count("embedding_length_per_layer_input");

  Value x = token_embeddings(b, c, root(c.width));
  const Value embeddings = part_width == 0 ? Value() : layer_embeddings(b, c, x, part_width);
  for (std::uint32_t i = 0; i < c.layers; ++i) {
    const Layer layer(b, c);
    const std::uint32_t window = c.window(i, 6);
    LayerKind& kind = window != 0 ? local : global;
    const bool shares = c.layers - i <= sharing_layers;
    if (!shares) kind.latest_cache = new_cache(layer, window, kind.head_width);
    if (!kind.latest_cache)
      throw inconsistent(fmt::format("layer {} has no earlier layer to share a KV cache with", i));

    const AttentionOptions options{.rope = kind.rope,
                                   .cache = kind.latest_cache,
                                   .cache_is_filled = shares,
                                   .head_norm = true,
                                   .value_norm = true,
                                   .keys_are_values = !layer.has("attn_v"),
                                   .scale = 1};
    x += layer.norm(attention(layer, layer.norm(x, "attn_norm"), options), "post_attention_norm");
    const Value branch = feed_forward(layer, x);
    if (part_width == 0) {
      x += layer.norm(branch, "post_ffw_norm");
    } else {
      x = add_with_embedding(layer, x, branch, embeddings.columns(i * part_width, part_width));
    }
    if (layer.has("layer_output_scale")) x *= b.read(layer.full_name("layer_output_scale.weight"), {1}).front();
  }
  return result(b, c, x);
}

}  // namespace candor::models
