"""Tiny checkpoints of the language models that are more than a Llama, laid out as their publishers do."""

import numpy as np
from tiny_checkpoint import VOCABULARY, RandomWeights, random_checkpoint

WINDOW = 40
LOCAL, GLOBAL = "sliding_attention", "full_attention"
FP4_LEVELS = np.array([0, 0.5, 1, 1.5, 2, 3, 4, 6, -0.0, -0.5, -1, -1.5, -2, -3, -4, -6])
# transformers builds the vision tower even for text. Between them, the families use these names for its size.
VISION = {"depth": 1, "num_hidden_layers": 1, "hidden_size": 192, "intermediate_size": 16}


def multimodal(checkpoint, vision_tensor, text_prefix="model.language_model.", **settings):
    """Wraps a text model."""
    text = checkpoint.config
    checkpoint.files["config.json"] = {
        "architectures": [text.pop("architectures")[0].replace("CausalLM", "ConditionalGeneration")],
        "model_type": text["model_type"].removesuffix("_text"),
        "tie_word_embeddings": text.pop("tie_word_embeddings"),
        "text_config": text,
    } | settings
    checkpoint.tensors = {name.replace("model.", text_prefix, 1): tensor for name, tensor in checkpoint.tensors.items()}
    checkpoint.tensors[vision_tensor] = np.ones(4, np.float16)
    return checkpoint


def add_experts(weights, module, count, hidden_width, stacked):
    for expert in range(count):
        weights.gated_ffn(f"{module}.{expert}", hidden_width)
    if stacked:
        gate, up, down = (
            np.stack([weights.pop(f"{module}.{expert}.{part}_proj.weight") for expert in range(count)])
            for part in ("gate", "up", "down")
        )
        weights[f"{module}.gate_up_proj"] = np.concatenate([gate, up], axis=1)
        weights[f"{module}.down_proj"] = down


def mixtral(**settings):
    def tensors(config):
        weights = RandomWeights(config["hidden_size"])
        for _, layer in weights.layers(config):
            weights.attention(layer, config)
            weights.linear(f"{layer}.block_sparse_moe.gate", config["num_local_experts"])
            for expert in range(config["num_local_experts"]):
                module = f"{layer}.block_sparse_moe.experts.{expert}"
                weights.gated_ffn(module, config["intermediate_size"], names=("w1", "w3", "w2"))
        return weights

    defaults = {"num_local_experts": 8, "num_experts_per_tok": 2, "intermediate_size": 64}
    return random_checkpoint("mixtral", "sentencepiece", tensors, **defaults | settings)


def qwen3_moe(stacked=False, **settings):
    def tensors(config):
        weights = RandomWeights(config["hidden_size"])
        for _, layer in weights.layers(config):
            weights.attention(layer, config, head_norm=True)
            weights.linear(f"{layer}.mlp.gate", config["num_experts"])
            add_experts(
                weights, f"{layer}.mlp.experts", config["num_experts"], config["moe_intermediate_size"], stacked
            )
        return weights

    defaults = {"num_experts": 6, "num_experts_per_tok": 3, "moe_intermediate_size": 96, "norm_topk_prob": True}
    return random_checkpoint("qwen3_moe", "qwen2", tensors, **defaults | {"head_dim": 64} | settings)


def add_delta_net(weights, module, config):
    heads, head_width = config["linear_num_value_heads"], config["linear_value_head_dim"]
    channels = (2 * config["linear_num_key_heads"] + heads) * head_width
    for name, rows in (("qkv", channels), ("z", heads * head_width), ("a", heads), ("b", heads)):
        weights.linear(f"{module}.in_proj_{name}", rows)
    weights.add(f"{module}.conv1d.weight", (channels, 1, 4), 0.5)
    weights.add(f"{module}.dt_bias", heads, 0.5)
    weights.add(f"{module}.A_log", heads, 1.5, -3)  # Some heads remember a few tokens, and others hundreds.
    weights.norm(f"{module}.norm", head_width, mean=1)
    weights.linear(f"{module}.out_proj", weights.width, heads * head_width)


def qwen35(experts=False, prediction_block=False, **settings):
    def add_layer(weights, layer, config, recurrent):
        if recurrent:
            weights.norm(f"{layer}.input_layernorm")
            add_delta_net(weights, f"{layer}.linear_attn", config)
            weights.norm(f"{layer}.post_attention_layernorm")
        else:
            weights.attention(layer, config, head_norm=True)
            weights.linear(f"{layer}.self_attn.q_proj", 2 * config["num_attention_heads"] * config["head_dim"])
        if not experts:
            weights.gated_ffn(f"{layer}.mlp", config["intermediate_size"])
            return
        weights.linear(f"{layer}.mlp.gate", config["num_experts"])
        stacked = layer.startswith("model")
        add_experts(weights, f"{layer}.mlp.experts", config["num_experts"], config["moe_intermediate_size"], stacked)
        weights.gated_ffn(f"{layer}.mlp.shared_expert", config["shared_expert_intermediate_size"])
        weights.linear(f"{layer}.mlp.shared_expert_gate", 1)

    def tensors(config):
        weights = RandomWeights(config["hidden_size"], norm_mean=0)
        for index, layer in weights.layers(config):
            add_layer(weights, layer, config, (index + 1) % config["full_attention_interval"] != 0)
        if prediction_block:
            add_layer(weights, "mtp.layers.0", config, recurrent=False)
            weights.linear("mtp.fc", weights.width, 2 * weights.width)
            for name in ("norm", "pre_fc_norm_embedding", "pre_fc_norm_hidden"):
                weights.norm(f"mtp.{name}")
        return weights

    defaults = {
        "num_hidden_layers": 3,
        "full_attention_interval": 2,
        "mtp_num_hidden_layers": 1,
        "head_dim": 64,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 6,
        "linear_key_head_dim": 32,
        "linear_value_head_dim": 32,
        "rope_parameters": {"rope_type": "default", "rope_theta": 500.0, "mrope_section": [3, 3, 2]},
    }
    if experts:
        defaults |= {"num_experts": 6, "num_experts_per_tok": 3}
        defaults |= {"moe_intermediate_size": 64, "shared_expert_intermediate_size": 96}
    return random_checkpoint("qwen3_5_moe_text" if experts else "qwen3_5_text", "qwen2", tensors, **defaults | settings)


def gpt_oss(mxfp4=False, **settings):
    """Both forms hold the same weights."""

    def add_stack(weights, name, experts, rows, columns, exponents):
        levels = weights.random.integers(0, 16, (experts, rows, columns // 32, 32), np.uint8)
        scales = weights.random.integers(*exponents, levels.shape[:-1])
        if mxfp4:
            weights[f"{name}_blocks"] = levels[..., 0::2] | levels[..., 1::2] << 4
            weights[f"{name}_scales"] = (scales + 127).astype(np.uint8)
        else:
            values = (FP4_LEVELS[levels] * 2.0 ** scales[..., None]).reshape(experts, rows, columns)
            weights[name] = np.ascontiguousarray(values.swapaxes(1, 2), np.float16)
        weights.add(f"{name}_bias", (experts, rows), 0.5)

    def tensors(config):
        weights = RandomWeights(config["hidden_size"])
        experts, hidden_width = config["num_local_experts"], config["intermediate_size"]
        for _, layer in weights.layers(config):
            weights.attention(layer, config, biased=True, output_biased=True)
            weights[f"{layer}.self_attn.q_proj.weight"] *= 2  # Or the biases would drown what attention finds.
            weights.add(f"{layer}.self_attn.sinks", config["num_attention_heads"], 1, 3)
            weights.linear(f"{layer}.mlp.router", experts, biased=True)
            # Large enough that some activations are clamped.
            add_stack(weights, f"{layer}.mlp.experts.gate_up_proj", experts, 2 * hidden_width, weights.width, (-4, -2))
            add_stack(weights, f"{layer}.mlp.experts.down_proj", experts, weights.width, hidden_width, (-9, -7))
        return weights

    defaults = {
        "num_local_experts": 6,
        "num_experts_per_tok": 3,
        "intermediate_size": 96,
        "head_dim": 32,
        "sliding_window": WINDOW,
        # With these, YaRN's ramp runs from pair 0 to pair 4.9997, so rounding its ends changes nothing.
        "rope_theta": 15460.0,
        "rope_scaling": {
            "rope_type": "yarn",
            "factor": 4.0,
            "original_max_position_embeddings": 128,
            "truncate": False,
        },
    }
    if mxfp4:
        defaults["quantization_config"] = {"quant_method": "mxfp4"}
    return random_checkpoint("gpt_oss", "llama-bpe", tensors, **defaults | settings)


def add_gemma_layer(weights, layer, config, ffn_width, head_norm=True):
    weights.attention(layer, config, head_norm=head_norm)
    weights.norm(f"{layer}.pre_feedforward_layernorm")
    weights.gated_ffn(f"{layer}.mlp", ffn_width)
    weights.norm(f"{layer}.post_feedforward_layernorm")


def gemma3(**settings):
    def tensors(config):
        weights = RandomWeights(config["hidden_size"], norm_mean=0)
        for _, layer in weights.layers(config):
            add_gemma_layer(weights, layer, config, config["intermediate_size"])
        return weights

    defaults = {
        "num_hidden_layers": 3,
        "head_dim": 64,
        "query_pre_attn_scalar": 64,
        "sliding_window": WINDOW,
        "sliding_window_pattern": 2,
        "rope_local_base_freq": 300.0,
        "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        "tie_word_embeddings": True,
    }
    return random_checkpoint("gemma3_text", "sentencepiece", tensors, **defaults | settings)


def add_gemma4_experts(weights, layer, config):
    weights.linear(f"{layer}.router.proj", config["num_experts"])
    weights.add(f"{layer}.router.scale", weights.width, 2, 10)
    weights.add(f"{layer}.router.per_expert_scale", config["num_experts"], 0.3, 1)
    add_experts(weights, f"{layer}.experts", config["num_experts"], config["moe_intermediate_size"], stacked=True)
    for name in ("pre_feedforward_layernorm_2", "post_feedforward_layernorm_1", "post_feedforward_layernorm_2"):
        weights.norm(f"{layer}.{name}")


def gemma4(family="gemma4_text", **settings):
    def tensors(config):
        weights = RandomWeights(config["hidden_size"])
        layers, part_width = config["num_hidden_layers"], config["hidden_size_per_layer_input"]
        for index, layer in weights.layers(config):
            is_global = config["layer_types"][index] == GLOBAL
            keys_are_values = is_global and config.get("attention_k_eq_v")
            own = {"head_dim": config["global_head_dim"]} if is_global else {}
            if keys_are_values:
                own["num_key_value_heads"] = config["num_global_key_value_heads"]
            is_wide = config.get("use_double_wide_mlp") and index >= layers - config["num_kv_shared_layers"]
            add_gemma_layer(weights, layer, config | own, config["intermediate_size"] * (2 if is_wide else 1))
            weights[f"{layer}.self_attn.q_norm.weight"] /= 4  # Nothing else scales the scores.
            if keys_are_values:
                del weights[f"{layer}.self_attn.v_proj.weight"]
            if config.get("enable_moe_block"):
                add_gemma4_experts(weights, layer, config)
            if part_width:
                weights.linear(f"{layer}.per_layer_input_gate", part_width)
                weights.linear(f"{layer}.per_layer_projection", weights.width, part_width)
                weights.norm(f"{layer}.post_per_layer_input_norm")
            weights.add(f"{layer}.layer_scalar", 1, 0.1, 0.7)
        if part_width:
            weights.add("model.embed_tokens_per_layer.weight", (VOCABULARY, layers * part_width), part_width**-0.5)
            weights.linear("model.per_layer_model_projection", layers * part_width)
            weights.norm("model.per_layer_projection_norm", part_width)
        return weights

    defaults = {
        "layer_types": [LOCAL, GLOBAL],
        "head_dim": 32,
        "global_head_dim": 64,
        "sliding_window": WINDOW,
        "hidden_size_per_layer_input": 0,
        "vocab_size_per_layer_input": VOCABULARY,
        "final_logit_softcapping": 6.0,
        "rope_parameters": {
            LOCAL: {"rope_type": "default", "rope_theta": 300.0},
            GLOBAL: {"rope_type": "proportional", "rope_theta": 1000.0, "partial_rotary_factor": 0.25},
        },
        "tie_word_embeddings": True,
    } | settings
    return random_checkpoint(
        family, "sentencepiece", tensors, num_hidden_layers=len(defaults["layer_types"]), **defaults
    )


def gemma4_edge(**settings):
    """As E2B: the last layers share caches and are twice as wide, and each layer has an embedding."""
    defaults = {"layer_types": [LOCAL, LOCAL, GLOBAL, LOCAL, GLOBAL], "num_kv_shared_layers": 2}
    defaults |= {"use_double_wide_mlp": True, "hidden_size_per_layer_input": 32}
    return multimodal(gemma4(**defaults | settings), "model.audio_tower.extra")


KEYS_AS_VALUES = {"attention_k_eq_v": True, "num_global_key_value_heads": 1}


def gemma4_experts(**settings):
    """As 26B A4B."""
    defaults = {"enable_moe_block": True, "num_experts": 6, "top_k_experts": 3, "moe_intermediate_size": 96}
    return gemma4(**KEYS_AS_VALUES | defaults | settings)


def muse_glimmer(**settings):
    def tensors(config):
        weights = RandomWeights(config["hidden_size"], norm_mean=0)
        for _, layer in weights.layers(config):
            add_gemma_layer(weights, layer, config, config["intermediate_size"], head_norm=False)
            weights.linear(f"{layer}.self_attn.gate_proj", config["num_attention_heads"] * config["head_dim"])
        weights.norm("model.norm", mean=1)
        return weights

    defaults = {
        "num_hidden_layers": 3,
        "head_dim": 64,
        "sliding_window": WINDOW,
        "qk_scale_factor": 1.5,
        "output_multiplier": 1.3,
        "final_logit_softcapping": 6.0,
        "rms_norm_eps": 1e-3,  # Large enough to tell from the 1e-8 of the norms after each branch.
        "rope_parameters": {"rope_type": "default", "rope_theta": 500.0},
    }
    checkpoint = random_checkpoint("muse_glimmer_text", "llama-bpe", tensors, **defaults | settings)
    sizes = {"out_hidden_size": 16, "projector_hidden_size": 16}
    return multimodal(checkpoint, "model.vision_adapter.extra", vision_config=VISION, **sizes)
