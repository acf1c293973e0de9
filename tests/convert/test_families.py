"""The layouts and settings that each family's checkpoints come in. That their results are right is in tests/oracles."""

import itertools
import json
import re

import gguf
import numpy as np
import pytest
import tiny_embedders as embedders
import tiny_families as families
from tiny_families import GLOBAL, LOCAL


@pytest.fixture
def convert(candor, tmp_path):
    """Returns the path of the GGUF file."""
    numbers = itertools.count()

    def run(checkpoint, **options):
        folder = checkpoint.write(tmp_path / str(next(numbers)) / "tiny", **options)
        candor("convert", folder, "-o", folder / "out.gguf")
        return folder / "out.gguf"

    return run


def renamed(checkpoint, *changes):
    for pattern, replacement in changes:
        checkpoint.tensors = {re.sub(pattern, replacement, name): data for name, data in checkpoint.tensors.items()}
    return checkpoint


def configured(checkpoint, without=(), **settings):
    config = checkpoint.config.get("text_config", checkpoint.config)
    for key in without:
        del config[key]
    config.update(settings)
    return checkpoint


def stacked_mixtral():
    checkpoint = families.mixtral()
    for layer in range(2):
        module = f"model.layers.{layer}.block_sparse_moe.experts"
        gate, down, up = (
            np.stack([checkpoint.tensors.pop(f"{module}.{expert}.w{n}.weight") for expert in range(8)])
            for n in (1, 2, 3)
        )
        checkpoint.tensors |= {f"{module}.gate_up_proj": np.concatenate([gate, up], 1), f"{module}.down_proj": down}
    return renamed(checkpoint, ("block_sparse_moe", "mlp"))


def newer_gemma3():
    return configured(
        families.multimodal(families.gemma3(), "model.vision_tower.extra"),
        without=("rope_scaling", "rope_local_base_freq", "sliding_window_pattern"),
        layer_types=[LOCAL, GLOBAL, LOCAL],
        rope_parameters={LOCAL: {"rope_theta": 300.0}, GLOBAL: {"rope_type": "linear", "factor": 8.0}},
    )


def newer_gemma4():
    return configured(
        families.gemma4_experts(),
        without=("global_head_dim", "num_global_key_value_heads"),
        per_layer_config={"1": {"head_dim": 64, "num_key_value_heads": 1}},
    )


def gemma4_without_unused_keys():
    checkpoint = families.gemma4_edge()
    unused = re.compile(r"layers\.[34]\.self_attn\.[kv]_")
    checkpoint.tensors = {name: data for name, data in checkpoint.tensors.items() if not unused.search(name)}
    return checkpoint


def older_nomic_bert():
    sizes = {"n_embd": 64, "n_inner": 128, "n_layer": 2, "n_head": 2, "n_positions": 8192, "max_trained_positions": 256}
    return configured(
        embedders.nomic_bert(),
        embedders.SIZES,
        **sizes,
        activation_function="swiglu",
        rotary_emb_base=1000,
        causal=False,
    )


def older_bert():
    changes = [("LayerNorm.weight", "LayerNorm.gamma"), ("LayerNorm.bias", "LayerNorm.beta"), ("^", "bert.")]
    return renamed(embedders.bert(), *changes, ("bert.pooler", "cls.predictions"))


def with_file(checkpoint, name, content):
    checkpoint.files[name] = content
    return checkpoint


def with_pooling(settings):
    return with_file(embedders.bert(), "1_Pooling/config.json", settings)


def with_modules(*modules):
    return with_file(embedders.bert(), "modules.json", json.dumps(modules))


def with_tensor(checkpoint, name, change):
    checkpoint.tensors[name] = change(checkpoint.tensors[name])
    return checkpoint


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (families.mixtral, stacked_mixtral),
        (families.qwen3_moe, lambda: families.qwen3_moe(stacked=True)),
        (families.qwen35, lambda: families.multimodal(families.qwen35(), "model.visual.extra")),
        (families.gemma3, newer_gemma3),
        (families.gemma4_experts, newer_gemma4),
        (families.gemma4_edge, gemma4_without_unused_keys),
        (embedders.nomic_bert, older_nomic_bert),
        (embedders.bert, older_bert),
        (embedders.bert, lambda: with_pooling({"pooling_mode": "mean"})),
    ],
)
def test_other_layouts_give_the_same_model(convert, one, other):
    assert convert(one()).read_bytes() == convert(other(), shards=3).read_bytes()


def test_mxfp4_blocks_hold_the_same_weights(convert):
    # Rows of 96 straddle the pieces in which weights are converted.
    packed, plain = (gguf.GGUFReader(convert(families.gpt_oss(mxfp4))).tensors for mxfp4 in (True, False))
    assert sum(tensor.tensor_type.name == "MXFP4" for tensor in packed) == 6
    for one, other in zip(packed, plain, strict=True):
        assert np.array_equal(gguf.dequantize(one.data, one.tensor_type), other.data), one.name


def test_the_prediction_block_is_kept_if_it_is_there(convert):
    for is_there, blocks in ((True, 4), (False, 3)):
        reader = gguf.GGUFReader(convert(families.qwen35(prediction_block=is_there)))
        assert reader.fields["qwen35.block_count"].contents() == blocks
        assert ("qwen35.nextn_predict_layers" in reader.fields) == is_there
        assert any(tensor.name == "blk.3.nextn.eh_proj.weight" for tensor in reader.tensors) == is_there


@pytest.mark.parametrize(
    ("checkpoint", "notice"),
    [
        (families.muse_glimmer, "vision tensors are left out"),
        (families.gemma4_edge, "audio tensors are left out"),
        (with_modules, "will need --pooling"),
    ],
)
def test_what_is_left_out_is_announced(candor, tmp_path, checkpoint, notice):
    assert candor("convert", checkpoint().write(tmp_path / "tiny")).stderr.count(notice) == 1


EXPERT = "model.layers.1.mlp.experts.5.up_proj.weight"
SCALES = "model.layers.1.mlp.experts.down_proj_scales"


@pytest.mark.parametrize(
    ("checkpoint", "cause"),
    [
        (lambda: families.qwen3_moe(norm_topk_prob=False), "norm_topk_prob"),
        (lambda: families.qwen3_moe(mlp_only_layers=[0]), "mlp_only_layers"),
        (lambda: families.qwen3_moe(num_experts_per_tok=7), "num_experts_per_tok.* from 1 to 6"),
        (lambda: renamed(families.qwen3_moe(), (EXPERT, "other")), f"lack tensor.*{EXPERT}"),
        (lambda: with_tensor(families.qwen3_moe(), EXPERT, np.float32), "F32, not F16"),
        (lambda: with_tensor(families.qwen3_moe(), "lm_head.weight", np.int64), "I64, not F32"),
        (lambda: families.qwen35(layer_types=["linear_attention", GLOBAL, GLOBAL]), "does not repeat evenly"),
        (lambda: families.qwen35(layer_types=[GLOBAL]), "lists 1 layers, but there are 3"),
        (lambda: families.qwen35(linear_key_head_dim=16), "linear_value_head_dim"),
        (lambda: families.gpt_oss(swiglu_limit=5), "swiglu_limit"),
        (lambda: families.gpt_oss(rope_scaling={"rope_type": "yarn", "factor": 4}), "truncate is not false"),
        (lambda: with_tensor(families.gpt_oss(True), SCALES, lambda scales: scales | 255), "not a number"),
        (lambda: families.mixtral(quantization_config={"quant_method": "mxfp4"}), "quantized already"),
        (lambda: families.gemma3(query_pre_attn_scalar=32), "query_pre_attn_scalar is not 64"),
        (lambda: families.gemma3(use_bidirectional_attention=True), "use_bidirectional_attention"),
        (lambda: configured(newer_gemma4(), per_layer_config={"0": {"head_dim": 16}}), "per_layer_config.0"),
        (lambda: families.muse_glimmer(layer_rope_theta=[500, 0, 0]), "layer_rope_theta"),
        (lambda: configured(embedders.bert(), position_embedding_type="relative_key"), "relative_key"),
        (lambda: configured(embedders.nomic_bert(), moe_every_n_layers=2), "moe_every_n_layers"),
        (lambda: with_pooling({"pooling_mode_max_tokens": True}), "max_tokens"),
        (lambda: with_pooling({"pooling_mode": ["cls", "mean"]}), "cls and mean"),
        (lambda: with_modules({"type": "sentence_transformers.models.Dense"}), "Dense"),
        (lambda: with_modules({"type": "models.Pooling", "path": "2_Pooling"}), "2_Pooling/config.json"),
        (lambda: with_modules({"type": "models.Pooling", "path": "../1_Pooling"}), "a folder beside it"),
    ],
)
def test_what_would_be_another_model_is_refused(candor, tmp_path, checkpoint, cause):
    message = candor.error("convert", checkpoint().write(tmp_path / "tiny"), "-o", "out.gguf")
    assert re.search(cause, message.replace(str(tmp_path), ""))
    assert not list(tmp_path.glob("out.gguf*"))


def test_the_store_brings_the_pooling_of_a_folder(candor, tmp_path):
    folder = embedders.bert().write(tmp_path / "tiny")
    mean = candor("embed", "-m", folder, "--device", "cpu", "a text").stdout
    (folder / "1_Pooling" / "config.json").write_text('{"pooling_mode": "cls"}')
    first = candor("embed", "-m", folder, "--device", "cpu", "a text").stdout
    assert first == candor("embed", "-m", folder, "--device", "cpu", "--pooling", "cls", "a text").stdout != mean
