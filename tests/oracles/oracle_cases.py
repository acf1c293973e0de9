"""The seeded models whose logits are recorded. After a change here, run record.py again."""

import itertools
import json
from functools import partial
from pathlib import Path

import numpy as np
import tiny_embedders
import tiny_families as families
import tiny_model
from gguf import GGMLQuantizationType
from tiny_checkpoint import random_checkpoint

from bench.random_weights import WEIGHT_TYPES, random_weights

# Both prompts cross a batch of logits_probe and a page of the KV cache, and fill no tile exactly. The longer one
# leaves whole pages behind a window. The last tokens are evaluated one at a time.
ROWS = 3
TOKENS = np.random.default_rng(1).integers(3, 256, 74 + ROWS).tolist()
MORE_TOKENS = np.random.default_rng(1).integers(3, 256, 274 + ROWS).tolist()
REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

TEXTS = [
    "The kettle sings.",
    "A train crosses the bridge at night, while the baker counts her loaves and three cats doze in the warm window.",
    "Yes",
]
REAL_EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
REAL_TEXTS = [
    *TEXTS,
    "Über die Brücke fährt ein Zug; 今天的天气很好。",
    "def area(w, h): return w * h  # m²",
    TEXTS[1] * 8,
]
RECORDED_DIMENSIONS = 24


def recording(oracle):
    return Path(__file__).with_name(f"{oracle}.json")


def recorded(oracle):
    return {case: entry["result"] for case, entry in json.loads(recording(oracle).read_text()).items()}


def random_gguf(architecture, types=(GGMLQuantizationType.F16,), keys=None, kv_heads=2, tied=False, rope_freqs=False):
    """Matrices take `types` in turn. `keys` change the architecture's metadata; None leaves a key out."""
    random = np.random.default_rng(0)
    width, ffn_width, heads, layers = 256, 512, 4, 2
    head_width = 128 if architecture == "qwen3" else width // heads
    settings = {
        "context_length": 512,
        "embedding_length": width,
        "block_count": layers,
        "feed_forward_length": ffn_width,
        "attention.head_count": heads,
        "attention.head_count_kv": kv_heads,
        "attention.key_length": head_width,
        "attention.value_length": head_width,
        "attention.layer_norm_rms_epsilon": 1e-3,  # Large enough to matter.
        "rope.dimension_count": head_width,
        "rope.freq_base": 500.0,
    } | (keys or {})
    metadata = {key: value for key, value in tiny_model.random_model().metadata.items() if key.startswith("tokenizer")}
    metadata |= {f"{architecture}.{key}": value for key, value in settings.items() if value is not None}
    model = tiny_model.TinyModel(metadata | {"general.architecture": architecture}, {})
    types = itertools.cycle(types)

    def matrix(name, rows, columns):
        model.types[f"{name}.weight"] = weight_type = next(types)
        model.tensors[f"{name}.weight"] = random_weights(random, weight_type, (rows, columns), columns**-0.5)

    def vector(name, size, mean, deviation):
        model.tensors[name] = random.normal(mean, deviation, size).astype(np.float32)

    vocabulary = len(metadata["tokenizer.ggml.tokens"])
    matrix("token_embd", vocabulary, width)
    for layer in (f"blk.{index}" for index in range(layers)):
        vector(f"{layer}.attn_norm.weight", width, 1, 0.2)
        for name, count in (("q", heads), ("k", kv_heads), ("v", kv_heads)):
            matrix(f"{layer}.attn_{name}", count * head_width, width)
            if architecture == "qwen2":
                vector(f"{layer}.attn_{name}.bias", count * head_width, 0, 0.5)
            if architecture == "qwen3" and name != "v":
                vector(f"{layer}.attn_{name}_norm.weight", head_width, 1, 0.2)
        matrix(f"{layer}.attn_output", width, heads * head_width)
        vector(f"{layer}.ffn_norm.weight", width, 1, 0.2)
        matrix(f"{layer}.ffn_gate", ffn_width, width)
        matrix(f"{layer}.ffn_up", ffn_width, width)
        matrix(f"{layer}.ffn_down", width, ffn_width)
    vector("output_norm.weight", width, 1, 0.2)
    if not tied:
        matrix("output", vocabulary, width)
    if rope_freqs:
        model.tensors["rope_freqs.weight"] = np.linspace(1, 8, head_width // 2, dtype=np.float32)
    return model


ARCHITECTURES = ("llama", "qwen2", "qwen3")
OPTIONAL_KEYS = (
    "attention.head_count_kv",
    "attention.key_length",
    "attention.value_length",
    "rope.dimension_count",
    "rope.freq_base",
)
LINEAR = {"rope.scaling.type": "linear", "rope.scaling.factor": 4.0}
YARN = {"rope.scaling.type": "yarn", "rope.scaling.factor": 4.0, "rope.scaling.original_context_length": 128}

GGUF_CASES = {
    **{f"llama-{t.name}": partial(random_gguf, "llama", [t]) for t in WEIGHT_TYPES},
    **{f"{a}-F16": partial(random_gguf, a) for a in ARCHITECTURES},
    # A model has 16 matrices, so each type is in two of these.
    **{f"{a}-mixed": partial(random_gguf, a, (WEIGHT_TYPES * 2)[16 * n :]) for n, a in enumerate(ARCHITECTURES)},
    "qwen3-tied-Q6_K": partial(random_gguf, "qwen3", [GGMLQuantizationType.Q6_K], tied=True),
    "llama-absent-keys": partial(random_gguf, "llama", keys=dict.fromkeys(OPTIONAL_KEYS), kv_heads=4),
    "qwen2-absent-keys": partial(random_gguf, "qwen2", keys=dict.fromkeys(OPTIONAL_KEYS), kv_heads=4),
    "llama-linear": partial(random_gguf, "llama", keys=LINEAR),
    "llama-linear-without-type": partial(random_gguf, "llama", keys={"rope.scaling.factor": 4.0}),
    "llama-linear-old-key": partial(random_gguf, "llama", keys={"rope.scale_linear": 4.0}),
    "llama-factor-without-scaling": partial(random_gguf, "llama", keys=LINEAR | {"rope.scaling.type": "none"}),
    "llama-llama3": partial(random_gguf, "llama", rope_freqs=True),
    **{f"{a}-yarn": partial(random_gguf, a, keys=YARN) for a in ARCHITECTURES},
    "llama-yarn-without-context": partial(
        random_gguf, "llama", keys=YARN | {"rope.scaling.original_context_length": None}
    ),
    "qwen2-yarn-attn-factor": partial(random_gguf, "qwen2", keys=YARN | {"rope.scaling.attn_factor": 0.8}),
}

HF_YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128}
HF_LLAMA3 = HF_YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}

# These pass through `candor convert`.
CHECKPOINT_CASES = {
    "hf-llama": partial(random_checkpoint),
    "hf-llama-biased": partial(random_checkpoint, attention_bias=True, mlp_bias=True),
    "hf-llama-linear": partial(random_checkpoint, rope_scaling={"type": "linear", "factor": 4.0}),
    "hf-llama-llama3": partial(random_checkpoint, "llama", "llama-bpe", rope_theta=500.0, rope_scaling=HF_LLAMA3),
    "hf-mistral": partial(random_checkpoint, "mistral", "sentencepiece", head_dim=48, sliding_window=None),
    "hf-qwen2-tied": partial(random_checkpoint, "qwen2", "qwen2", rope_theta=1e6, tie_word_embeddings=True),
    "hf-qwen2-yarn": partial(random_checkpoint, "qwen2", "qwen2", rope_scaling=HF_YARN),
    "hf-qwen3": partial(random_checkpoint, "qwen3", "qwen2", head_dim=64),
    "hf-qwen3-yarn-attention-factor": partial(
        random_checkpoint,
        "qwen3",
        "qwen2",
        head_dim=64,
        rope_parameters=HF_YARN | {"rope_theta": 500.0, "attention_factor": 0.9},
    ),
}

GPT_OSS_YARN = {"rope_type": "yarn", "factor": 32.0, "original_max_position_embeddings": 4096, "truncate": False}
# Gemma 3 27B is known by its 62 layers, and scales its scores by the width over the number of heads.
GEMMA3_27B = {"num_hidden_layers": 62, "hidden_size": 32, "intermediate_size": 32, "head_dim": 16}
GEMMA3_27B |= {"num_attention_heads": 1, "num_key_value_heads": 1, "query_pre_attn_scalar": 32}

# These do too, and get the longer prompt.
FAMILY_CASES = {
    "hf-mixtral": families.mixtral,
    "hf-qwen3moe": families.qwen3_moe,
    "hf-qwen35-tied": partial(families.qwen35, tie_word_embeddings=True, linear_num_value_heads=2),
    "hf-qwen35-prediction-block": lambda: families.multimodal(
        families.qwen35(prediction_block=True), "model.visual.extra", vision_config=families.VISION
    ),
    "hf-qwen35-yarn": partial(
        families.qwen35, rope_parameters=HF_YARN | {"rope_theta": 500.0, "mrope_section": [3, 3, 2]}
    ),
    "hf-qwen35moe": lambda: families.multimodal(
        families.qwen35(experts=True, prediction_block=True), "model.visual.extra", vision_config=families.VISION
    ),
    "hf-gpt-oss": families.gpt_oss,
    "hf-gpt-oss-MXFP4": partial(families.gpt_oss, mxfp4=True),
    "hf-gpt-oss-published-yarn": partial(families.gpt_oss, head_dim=64, rope_theta=150000.0, rope_scaling=GPT_OSS_YARN),
    "hf-gemma3": lambda: families.multimodal(
        families.gemma3(), "vision_tower.extra", "language_model.model.", vision_config=families.VISION
    ),
    "hf-gemma3-62-layers": partial(families.gemma3, **GEMMA3_27B, sliding_window_pattern=6, rope_scaling=None),
    "hf-gemma4-edge": families.gemma4_edge,
    "hf-gemma4-unified": lambda: families.multimodal(
        families.gemma4("gemma4_unified_text", **families.KEYS_AS_VALUES), "model.vision_embedder.extra"
    ),
    "hf-gemma4-experts": families.gemma4_experts,
    "hf-muse-glimmer": families.muse_glimmer,
}
CHECKPOINT_CASES |= FAMILY_CASES

EMBEDDING_CASES = {
    "bert-mean": tiny_embedders.bert,
    "bert-cls": partial(tiny_embedders.bert, "cls_token"),
    "nomic-bert": tiny_embedders.nomic_bert,
    "qwen3-embedding": tiny_embedders.qwen3,
}


def tokens(case):
    return MORE_TOKENS if case in FAMILY_CASES else TOKENS


def write_gguf(case, folder, candor):
    """`candor` runs the program with the arguments that it is given."""
    path = folder / f"{case}.gguf"
    if case in GGUF_CASES:
        return GGUF_CASES[case]().write(path)
    # Beside F16 weights llama.cpp rounds activations to F16, which is enough to send a token to another expert.
    flags = ["--outtype", "F32"] if case in FAMILY_CASES else []
    candor("convert", (CHECKPOINT_CASES | EMBEDDING_CASES)[case]().write(folder / case), "-o", path, *flags)
    return path
