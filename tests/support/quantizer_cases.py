"""The seeded models that both Candor and llama-quantize are given. After a change here, run oracles/record.py again."""

import re
from functools import partial

import gguf
import numpy as np
import tiny_embedders
import tiny_families
import tiny_model

QUANTIZATIONS = ("Q8_0", "Q4_0", "Q4_K_M", "Q5_K_M", "Q6_K")

DISTRIBUTIONS = {
    "token_embd": lambda random, shape: random.normal(0, 0.02, shape),
    "output": lambda random, shape: random.laplace(0, 0.02, shape),
    "attn_q": lambda random, shape: random.standard_t(3, shape) * 0.02,
    "attn_k": lambda random, shape: random.uniform(-1, 1, shape),
    "attn_v": lambda random, shape: random.normal(0, 1, shape) * random.lognormal(-4, 1, shape[-1]),
    "attn_output": lambda random, shape: random.normal(0.05, 0.02, shape),
    "ffn_gate": lambda random, shape: random.normal(0, 1, shape) * (random.random(shape) < 0.1),
    "ffn_up": lambda random, shape: random.normal(0, 1e-4, shape),
    "ffn_down": lambda random, shape: random.normal(0, 30, shape),
}

# Architecture, layers, columns, whether the embeddings are tied. Rows of 288 fit only small blocks.
# Models of 80 layers get a mix of their own.
SHAPES = {
    "llama": ("llama", 12, 256, False),
    "tied": ("qwen3", 3, 256, True),
    "small-blocks": ("llama", 3, 288, True),
    "80-layers": ("qwen2", 80, 256, False),
}

# These are converted first, and only their types are compared. Rows of 256 weights fit every type.
WIDE = {"hidden_size": 256, "intermediate_size": 256}
WIDE_EXPERTS = WIDE | {"num_experts": 2, "moe_intermediate_size": 256}
FAMILIES = {
    "mixtral": partial(tiny_families.mixtral, hidden_size=256),
    "qwen35moe": partial(
        tiny_families.qwen35,
        experts=True,
        prediction_block=True,
        **WIDE_EXPERTS,
        num_experts_per_tok=2,
        shared_expert_intermediate_size=256,
    ),
    "gpt-oss": partial(tiny_families.gpt_oss, **WIDE, num_local_experts=3),
    "gemma4-edge": partial(tiny_families.gemma4_edge, **WIDE),
    "gemma4-experts": partial(tiny_families.gemma4_experts, **WIDE_EXPERTS, top_k_experts=2),
    "bert": tiny_embedders.bert,
    "nomic-bert": tiny_embedders.nomic_bert,
}


def types(path):
    """For each name without its layer, the types in the order of the layers. What is not listed is F32."""
    found = {}
    for tensor in sorted(gguf.GGUFReader(path).tensors, key=lambda tensor: tensor.name):
        if tensor.tensor_type.name != "F32":
            found.setdefault(re.sub(r"^blk\.\d+\.|\.weight$", "", tensor.name), []).append(tensor.tensor_type.name)
    return {name: " ".join(names) for name, names in found.items()}


def unquantized_model(shape):
    """A quantizer looks at neither the count of rows nor how shapes fit together, so there are few rows."""
    architecture, layers, columns, tied = SHAPES[shape]
    random = np.random.default_rng(0)
    model = tiny_model.random_model(layers=layers)
    model.metadata = {key.replace("llama.", f"{architecture}."): value for key, value in model.metadata.items()}
    model.metadata["general.architecture"] = architecture
    if tied:
        del model.tensors["output.weight"]
    for name, tensor in model.tensors.items():
        if tensor.ndim == 2:
            rows = max(2, 96 // layers) if name.startswith("blk") else 96
            model.tensors[name] = DISTRIBUTIONS[role(name)](random, (rows, columns)).astype(np.float32)
    return model


def role(name):
    return name.split(".")[-2]


def outcome(model, quantized_path):
    """For each role of tensor: the types, in the order of the layers, and the relative error of them all."""
    reader = gguf.GGUFReader(quantized_path)
    written = {tensor.name: tensor for tensor in reader.tensors}
    assert written.keys() == model.tensors.keys()
    roles = {}
    for wanted in sorted({role(name) for name in model.tensors}):
        names = [name for name in model.tensors if role(name) == wanted]
        original = np.array([model.tensors[name] for name in names], float)
        decoded = np.array([gguf.dequantize(written[name].data, written[name].tensor_type) for name in names])
        layers = {}
        for layer, name in enumerate(names):
            layers.setdefault(written[name].tensor_type.name, []).append(layer)
        roles[wanted] = {
            "types": layers if len(layers) > 1 else next(iter(layers)),
            "error": float(f"{np.linalg.norm(decoded - original) / np.linalg.norm(original):.5g}"),
        }
    return {"file_type": reader.fields["general.file_type"].contents(), "roles": roles}
