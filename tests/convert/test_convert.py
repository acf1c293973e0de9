"""`candor convert` on tiny folders. That their logits are right, and that llama.cpp loads them, is in tests/oracles."""

import json
import re
import struct

import gguf
import numpy as np
import pytest
import sentencepiece
import tiny_checkpoint
import tokenizers
from tiny_checkpoint import random_checkpoint

TEXTS = [*tiny_checkpoint.CORPUS[:3], "  two spaces,\ttabs\r\n\n and 1234567 llamas 🦙 ", "THEY'LL"]
LFS_POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"
BYTE_ORDER_MARK = b"\xef\xbb\xbf"


@pytest.fixture
def convert(candor, tmp_path_factory):
    """Writes a checkpoint, lets `edit` change its folder, and returns the path of the GGUF file."""

    def run(checkpoint, *flags, edit=lambda folder: None, **options):
        folder = checkpoint.write(tmp_path_factory.mktemp("case") / "tiny", **options)
        edit(folder)
        candor("convert", folder, "-o", folder.parent / "out.gguf", *flags)
        return folder.parent / "out.gguf"

    return run


def metadata(path):
    return {key: field.contents() for key, field in gguf.GGUFReader(path).fields.items()}


def tokenize(candor, model, text):
    return json.loads(candor("tokenize", "-m", model, "--stdin", "--ids", input=text).stdout)


def refusal(candor, folder):
    message = candor.error("convert", folder, "-o", "out.gguf")
    assert not list(candor.folder.glob("out.gguf*"))
    return message.replace(str(folder), "FOLDER")


@pytest.mark.parametrize("kind", ["gpt-2", "smollm", "llama-bpe", "qwen2"])
def test_byte_level_tokens_match_the_tokenizers_library(candor, convert, kind):
    model = convert(random_checkpoint(tokenizer=kind))
    assert metadata(model)["tokenizer.ggml.pre"] == kind
    oracle = tokenizers.Tokenizer.from_str(tiny_checkpoint.byte_level_tokenizer(kind))
    for text in [*TEXTS, "<|im_start|>the<think>cats<|im_end|>"]:
        assert tokenize(candor, model, text) == oracle.encode(text).ids


def as_tokenizer_json(processor, metaspace):
    """A SentencePiece model as transformers saves it: a merge for each way to make a piece, the best piece first."""
    pieces = {processor.id_to_piece(token): token for token in range(len(processor))}
    halves = [(piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece))]
    merges = [pair for pair in halves if pair[0] in pieces and pair[1] in pieces]
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(pieces, merges, unk_token="<unk>", byte_fallback=True))
    if metaspace:
        tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    else:
        steps = [tokenizers.normalizers.Prepend("▁"), tokenizers.normalizers.Replace(" ", "▁")]
        tokenizer.normalizer = tokenizers.normalizers.Sequence(steps)
    tokenizer.add_special_tokens(["<unk>", "<s>", "</s>"])
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return tokenizer.to_str()


@pytest.mark.parametrize("form", ["tokenizer.model", "normalizers", "metaspace", "both files"])
def test_sentence_piece_tokens_match_the_sentencepiece_library(candor, convert, form):
    checkpoint = random_checkpoint(tokenizer="sentencepiece")
    oracle = sentencepiece.SentencePieceProcessor(model_proto=checkpoint.files["tokenizer.model"])
    if form != "tokenizer.model":
        checkpoint.files["tokenizer.json"] = as_tokenizer_json(oracle, form == "metaspace")
    if form in ("normalizers", "metaspace"):
        del checkpoint.files["tokenizer.model"]
    model = convert(checkpoint)
    for text in TEXTS:
        assert tokenize(candor, model, text) == oracle.encode(text, add_bos=True)


def test_token_roles_templates_and_sampling(convert):
    checkpoint = random_checkpoint()
    checkpoint.files |= {
        "generation_config.json": {"eos_token_id": [391, 393], "pad_token_id": -1, "temperature": 0.5, "top_k": 20},
        "chat_template.jinja": "from the file",
        "additional_chat_templates/tool use.jinja": "with tools",
    }
    expected = {
        "general.name": "tiny",
        "general.sampling.temp": 0.5,
        "general.sampling.top_k": 20,
        "tokenizer.chat_template": "from the file",
        "tokenizer.chat_template.tool_use": "with tools",
        "tokenizer.ggml.add_bos_token": False,
        "tokenizer.ggml.bos_token_id": 390,
        "tokenizer.ggml.eos_token_id": 391,
        "tokenizer.ggml.eot_token_id": 393,
        "tokenizer.ggml.padding_token_id": None,
        "tokenizer.ggml.token_type": [1] * 390 + [3] * 4 + [4] + [5] * 25,
    }
    written = metadata(convert(checkpoint))
    assert {key: written.get(key) for key in expected} == expected


def test_files_saved_on_windows_give_the_same_model(convert):
    def save_on_windows(folder):
        for path in [*folder.glob("*.json"), *folder.glob("*.jinja")]:
            path.write_bytes(BYTE_ORDER_MARK + path.read_bytes().replace(b"\n", b"\r\n"))

    checkpoint = random_checkpoint()
    checkpoint.files |= {"chat_template.jinja": "two\nlines\n", "generation_config.json": {"top_k": 5}}
    assert convert(checkpoint, edit=save_on_windows, shards=2).read_bytes() == convert(checkpoint).read_bytes()


def test_older_spellings_give_the_same_model(convert):
    old = random_checkpoint(rope_theta=500, rope_scaling={"type": "Linear", "factor": 2}, tie_word_embeddings=True)
    del old.config["architectures"]
    old.files["tokenizer.json"]["model"]["merges"] = list(map(" ".join, old.files["tokenizer.json"]["model"]["merges"]))
    old.files["special_tokens_map.json"] = {
        "eos_token": {"content": old.files["tokenizer_config.json"].pop("eos_token")}
    }
    old.tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = np.ones(16, np.float32)
    old.tensors["lm_head.weight"] = old.tensors.pop("model.embed_tokens.weight")
    rope = {"rope_type": "linear", "factor": 2.0, "rope_theta": 500.0}
    new = random_checkpoint(rope_parameters=rope, tie_word_embeddings=True)
    assert convert(old).read_bytes() == convert(new).read_bytes()


def test_bf16_and_f32_weights_are_read_alike(convert):
    def relabel(folder):
        content = (folder / "model.safetensors").read_bytes()
        end = 8 + struct.unpack_from("<Q", content)[0]
        header = content[8:end].replace(b'"U16"', b'"BF16"')
        (folder / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + content[end:])

    narrow, wide = random_checkpoint(), random_checkpoint()
    for name, tensor in wide.tensors.items():
        top_bits = tensor.astype(np.float32).view(np.uint32) >> 16
        narrow.tensors[name], wide.tensors[name] = top_bits.astype(np.uint16), (top_bits << 16).view(np.float32)
    assert convert(narrow, edit=relabel).read_bytes() == convert(wide).read_bytes()


def test_one_step_gives_the_same_file_as_two(candor, tmp_path):
    folder = random_checkpoint(hidden_size=256).write(tmp_path / "Tiny")
    assert candor("convert", f"{folder}/").stdout == "Tiny-F16.gguf\n"
    candor("quantize", "Tiny-F16.gguf", "two.gguf", "Q4_K_M")
    candor("convert", folder, "--outtype", "q4_k_m")
    assert (tmp_path / "Tiny-Q4_K_M.gguf").read_bytes() == (tmp_path / "two.gguf").read_bytes()


def test_yarn_lengthens_the_context(convert):
    # Qwen's model cards have people add this, and leave max_position_embeddings as it is.
    scaling = {"type": "yarn", "factor": 4.0, "original_max_position_embeddings": 512}
    assert metadata(convert(random_checkpoint("qwen2", rope_scaling=scaling)))["qwen2.context_length"] == 2048


@pytest.mark.parametrize(
    ("family", "settings", "notice"),
    [
        ("mistral", {"sliding_window": 64}, "sliding window of 64"),
        ("mistral", {"max_position_embeddings": 8192}, "sliding window of 4096"),
        ("qwen2", {"sliding_window": 64, "use_sliding_window": True, "max_window_layers": 1}, "sliding window of 64"),
        ("qwen2", {"sliding_window": 64, "use_sliding_window": False}, None),
        ("mistral", {"sliding_window": None, "max_position_embeddings": 8192}, None),
        ("llama", {"rope_scaling": {"type": "dynamic", "factor": 2}}, "dynamic RoPE"),
        ("llama", {"auto_map": {"AutoModelForCausalLM": "own.Model"}}, "own Python code"),
        ("llama", {"vocab_size": 394}, "<think>.* left out"),
    ],
)
def test_what_gguf_cannot_express_is_announced(candor, tmp_path, family, settings, notice):
    stderr = candor("convert", random_checkpoint(family, **settings).write(tmp_path / "tiny")).stderr
    assert re.search(notice, stderr) if notice else "cannot express" not in stderr


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"architectures": ["MambaForCausalLM"]}, "MambaForCausalLM.* not supported"),
        ({"quantization_config": {"quant_method": "gptq"}}, "quantized already.*gptq"),
        ({"hidden_act": "gelu"}, "hidden_act.*gelu"),
        ({"hidden_size": None}, "hidden_size is missing"),
        ({"hidden_size": "128"}, "hidden_size is not a number"),
        ({"hidden_size": 64}, r"\[420, 128\], but config.json implies \[420, 64\]"),
        ({"num_hidden_layers": 1}, "model.layers.1.* has no place"),
        ({"num_hidden_layers": 3}, "lack tensor.*model.layers.2"),
        ({"num_hidden_layers": 10**9}, "num_hidden_layers.* from 1 to 1024"),
        ({"num_key_value_heads": 3}, "does not divide"),
        ({"rms_norm_eps": -1}, "rms_norm_eps"),
        ({"rope_theta": 0}, "rope_theta is 0"),
        ({"partial_rotary_factor": 0.5}, "partial_rotary_factor"),
        ({"rope_scaling": {"factor": 2}}, "rope_type is missing"),
        ({"rope_scaling": {"type": "longrope"}}, "longrope"),
        ({"rope_scaling": {"type": "yarn", "factor": 2, "beta_fast": 16}}, "beta_fast"),
    ],
)
def test_a_configuration_that_cannot_be_converted(candor, tmp_path, settings, cause):
    checkpoint = random_checkpoint()
    checkpoint.config.update(settings)
    assert re.search(cause, refusal(candor, checkpoint.write(tmp_path / "tiny")))


SHARD, INDEX = "model-00002-of-00002.safetensors", "model.safetensors.index.json"


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("config.json", None, "no config.json"),
        ("config.json", lambda content: content.decode().encode("utf-16"), "config.json.*UTF-16"),
        ("config.json", lambda content: b"<!DOCTYPE html>", "config.json.*HTML"),
        ("tokenizer.json", None, "no tokenizer.json"),
        ("tokenizer.json", lambda content: content[:999], "tokenizer.json.*truncated"),
        ("tokenizer.json", lambda content: content.replace(b'"BPE"', b'"Unigram"'), "Unigram"),
        ("tokenizer.json", lambda content: content.replace(b'"Digits"', b'"Punctuation"'), "Punctuation"),
        ("tokenizer.json", lambda content: content.replace(b'regex": true', b'regex": false'), "unknown pre-tokenizer"),
        ("tokenizer_config.json", lambda content: b"{}", "eos_token_id"),
        ("chat_template.jinja", lambda content: LFS_POINTER.encode(), "chat_template.jinja.*Git LFS"),
        ("chat_template.jinja", lambda content: content.decode().encode("utf-16"), "chat_template.jinja.*UTF-16"),
        ("chat_template.jinja", lambda content: "café au lait".encode("latin-1"), "chat_template.jinja.*UTF-8"),
        (SHARD, None, f"missing.*{SHARD}"),
        (SHARD, lambda content: LFS_POINTER.encode(), f"{SHARD}.*Git LFS"),
        (SHARD, lambda content: content[:-1], f"{SHARD}.*truncated"),
        (SHARD, lambda content: content[:-2] + b"\xff\xff", "tensor.* not a number"),
        (INDEX, lambda content: content.replace(b"model-0", b"../model-0"), "same folder"),
        (INDEX, lambda content: content.replace(b"model.norm", b"model.other"), "model.norm.* does not place"),
    ],
)
def test_a_damaged_folder(candor, tmp_path, name, damage, cause):
    checkpoint = random_checkpoint()
    checkpoint.files["chat_template.jinja"] = "{{ messages }}"
    path = checkpoint.write(tmp_path / "tiny", shards=2) / name
    path.write_bytes(damage(path.read_bytes())) if damage else path.unlink()
    assert re.search(cause, refusal(candor, path.parent))


def test_a_tokenizer_model_that_cannot_be_converted(candor, tmp_path):
    checkpoint = random_checkpoint(tokenizer="sentencepiece")
    whole = checkpoint.files["tokenizer.model"]
    for content, cause in [
        (tiny_checkpoint.sentence_piece_model("unigram"), "unigram"),
        (LFS_POINTER, "Git LFS"),
        *((whole[:size], "truncated") for size in range(1, len(whole), 499)),
    ]:
        checkpoint.files["tokenizer.model"] = content
        assert re.search(f"tokenizer.model: .*{cause}", refusal(candor, checkpoint.write(tmp_path / "tiny")))


def test_a_weight_beyond_f16_points_to_bf16(candor, tmp_path):
    checkpoint = random_checkpoint()
    checkpoint.tensors["lm_head.weight"] = checkpoint.tensors["lm_head.weight"].astype(np.float32) * 1e6
    folder = checkpoint.write(tmp_path / "tiny")
    assert "choose BF16" in refusal(candor, folder)
    candor("convert", folder, "--outtype", "bf16")


def test_the_input_is_never_overwritten(candor, tmp_path):
    folder = random_checkpoint().write(tmp_path / "tiny")
    assert "would destroy the input" in candor.error("convert", folder, "-o", folder / "model.safetensors")
