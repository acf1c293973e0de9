#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "convert/families/block.h"
#include "convert/families/settings.h"

// The parts that families of language models share.
namespace candor::conversion {

// As a family's defaults, 0 means that there is none, or for heads that they follow from the other sizes.
struct Sizes {
  std::uint32_t layers = 0, width = 0, ffn_width = 0, heads = 0, kv_heads = 0, head_size = 0, context = 0,
                vocabulary = 0;
  double epsilon = 1e-6;
  bool tied_embeddings = false;
};

// Adds the keys that all decoders have, and the tensors before and after the layers.
Sizes describe_decoder(const Json& config, Recipe& recipe, const Sizes& defaults,
                       bool final_norm_starts_at_zero = false);

Block layer_block(Recipe& recipe, std::uint32_t layer, bool norms_start_at_zero = false);

struct AttentionLayout {
  bool adjacent_rope_pairs = false;  // The GGUF architecture rotates neighbours; transformers always pairs halves.
  bool qkv_bias = false;
  bool output_bias = false;
  bool head_norm = false;
  bool gate_after_each_query = false;
  bool keys = true;
  bool values = true;
};

// With the norm before it.
void describe_attention(const Block& block, const Sizes& sizes, const AttentionLayout& layout);
// The three matrices under `source`. `suffix` ends their names in the GGUF file.
void describe_gated_ffn(const Block& block, std::uint64_t width, std::uint64_t hidden_width, bool biased = false,
                        std::string_view source = "mlp", std::string_view suffix = {});
// Gemma's three further norms: after attention, and on either side of the feed-forward block.
void describe_branch_norms(const Block& block, std::uint64_t width);

struct Experts {
  std::uint32_t count = 0;
  std::uint32_t hidden_width = 0;
};

// Adds their keys. The arguments are the settings that hold their number, how many a token uses, and their width.
Experts read_experts(Recipe& recipe, const Json& count, const Json& used, const Json& hidden_width);
// The experts under `source`, whether they are stored one by one or as two stacks.
void describe_experts(const Block& block, std::string_view source, std::uint64_t width, const Experts& experts);

// For the architectures whose files have no window.
void announce_window(Recipe& recipe, std::uint32_t window, const Sizes& sizes);
// For those that list the layers which have one.
void describe_windows(const Json& config, Recipe& recipe, std::uint32_t default_window,
                      const std::vector<bool>& windowed);
void describe_soft_cap(const Json& config, Recipe& recipe, double fallback = 0);

}  // namespace candor::conversion
