"""Builds Hugging Face folders of a few megabytes, with tokenizers trained by the libraries that real ones come from."""

import functools
import io
import json
from dataclasses import dataclass

import numpy as np
import safetensors.numpy
import sentencepiece
import tokenizers
from tiny_model import CHATML
from tokenizers import pre_tokenizers

VOCABULARY = 420  # A few more than the tokenizers have, as in Qwen's models.
CORPUS = [
    "The kettle sings while the baker's three cats doze in the window; they'll wake at 10:45, or 1045.",
    "def area(width, height):\n    return width * height  # in square metres",
    "Über die Brücke fährt ein Zug, et le café est déjà froid. 今天的天气很好。",
] * 4
CLASSES = {
    "gemma3_text": "Gemma3",
    "gemma4_text": "Gemma4",
    "gemma4_unified_text": "Gemma4Unified",
    "gpt_oss": "GptOss",
    "llama": "Llama",
    "mistral": "Mistral",
    "mixtral": "Mixtral",
    "muse_glimmer_text": "MuseGlimmer",
    "qwen2": "Qwen2",
    "qwen3": "Qwen3",
    "qwen3_moe": "Qwen3Moe",
    "qwen3_5_text": "Qwen3_5",
    "qwen3_5_moe_text": "Qwen3_5Moe",
}


def split_pattern(digits):
    """Llama 3's pattern takes digits three at a time, and Qwen's one at a time."""
    return (
        rf"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{{L}}\p{{N}}]?\p{{L}}+|\p{{N}}{digits}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )


@functools.cache
def byte_level_tokenizer(kind):
    """The text of a tokenizer.json in the manner of `kind`, a name of llama.cpp's for a pre-tokenizer."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ignore_merges=kind == "llama-bpe"))
    if kind in ("llama-bpe", "qwen2"):
        pattern = tokenizers.Regex(split_pattern("{1,3}" if kind == "llama-bpe" else ""))
        steps = [pre_tokenizers.Split(pattern, "isolated")]
    else:
        steps = [pre_tokenizers.Digits(individual_digits=True)] if kind == "smollm" else []
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=kind in ("smollm", "gpt-2"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*steps, as_bytes])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=390, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(CORPUS, trainer)
    tokenizer.add_special_tokens(["<s>", "</s>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens(["<think>"])
    if kind == "llama-bpe":
        tokenizer.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 390)])
    return tokenizer.to_str(pretty=True)


@functools.cache
def sentence_piece_model(model_type="bpe"):
    """The bytes of a tokenizer.model with Llama 2's settings."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS),
        model_writer=model,
        model_type=model_type,
        vocab_size=400,
        hard_vocab_limit=False,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        num_threads=1,
        minloglevel=2,
    )
    return model.getvalue()


@dataclass
class Checkpoint:
    """A folder that a test may edit before it is written. A file is bytes, text, or a dict to be written as JSON."""

    files: dict
    tensors: dict

    @property
    def config(self):
        return self.files["config.json"]

    def write(self, folder, shards=1):
        files = dict(self.files)
        if shards == 1:
            files["model.safetensors"] = safetensors.numpy.save(self.tensors, {"format": "pt"})
        else:
            parts = [f"model-{shard + 1:05}-of-{shards:05}.safetensors" for shard in range(shards)]
            places = {name: parts[index % shards] for index, name in enumerate(self.tensors)}
            files["model.safetensors.index.json"] = {"metadata": {}, "weight_map": places}
            for part in parts:
                tensors = {name: tensor for name, tensor in self.tensors.items() if places[name] == part}
                files[part] = safetensors.numpy.save(tensors, {"format": "pt"})
        for name, content in files.items():
            text = json.dumps(content, indent=2) if isinstance(content, dict) else content
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return folder


class RandomWeights(dict):
    """F16 weights under which activations keep a size near 1, so that every tensor bears on the logits."""

    def __init__(self, width, norm_mean=1):
        self.random, self.width, self.norm_mean = np.random.default_rng(0), width, norm_mean

    def add(self, name, shape, deviation, mean=0):
        self[name] = self.random.normal(mean, deviation, shape).astype(np.float16)

    def linear(self, name, rows, columns=None, biased=False):
        columns = columns or self.width
        self.add(f"{name}.weight", (rows, columns), columns**-0.5)
        if biased:
            self.add(f"{name}.bias", rows, 0.5)

    def norm(self, name, size=None, mean=None):
        self.add(f"{name}.weight", size or self.width, 0.2, self.norm_mean if mean is None else mean)

    def attention(self, layer, config, biased=False, output_biased=False, head_norm=False):
        head_width = config.get("head_dim", self.width // config["num_attention_heads"])
        queries, keys = (config[f"num_{heads}_heads"] * head_width for heads in ("attention", "key_value"))
        self.norm(f"{layer}.input_layernorm")
        for name, rows in (("q", queries), ("k", keys), ("v", keys)):
            self.linear(f"{layer}.self_attn.{name}_proj", rows, biased=biased)
        if head_norm:
            self.norm(f"{layer}.self_attn.q_norm", head_width)
            self.norm(f"{layer}.self_attn.k_norm", head_width)
        self.linear(f"{layer}.self_attn.o_proj", self.width, queries, output_biased)
        self.norm(f"{layer}.post_attention_layernorm")

    def gated_ffn(self, module, hidden_width, biased=False, names=("gate_proj", "up_proj", "down_proj")):
        self.linear(f"{module}.{names[0]}", hidden_width, biased=biased)
        self.linear(f"{module}.{names[1]}", hidden_width, biased=biased)
        self.linear(f"{module}.{names[2]}", self.width, hidden_width, biased)

    def layers(self, config):
        """Yields each layer's number and name, between the tensors that come before and after them."""
        self.linear("model.embed_tokens", config["vocab_size"])
        for index in range(config["num_hidden_layers"]):
            yield index, f"model.layers.{index}"
        self.norm("model.norm")
        if not config["tie_word_embeddings"]:
            self.linear("lm_head", config["vocab_size"])


def dense_tensors(config):
    family, weights = config["model_type"], RandomWeights(config["hidden_size"])
    for _, layer in weights.layers(config):
        biased = config.get("attention_bias", family == "qwen2")
        weights.attention(layer, config, biased, config.get("attention_bias"), head_norm=family == "qwen3")
        weights.gated_ffn(f"{layer}.mlp", config["intermediate_size"], config.get("mlp_bias"))
    return weights


def random_checkpoint(family="llama", tokenizer="smollm", tensors=dense_tensors, **settings):
    """`tokenizer` is a kind of byte-level tokenizer, or "sentencepiece". `settings` go into config.json."""
    config = {
        "architectures": [f"{CLASSES[family]}ForCausalLM"],
        "model_type": family,
        "vocab_size": VOCABULARY,
        "hidden_size": 128,
        "intermediate_size": 256,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "max_position_embeddings": 512,
        "rms_norm_eps": 1e-5,
        "tie_word_embeddings": False,
    } | settings
    files = {
        "config.json": config,
        "tokenizer_config.json": {"bos_token": "<s>", "eos_token": "</s>", "chat_template": CHATML},
    }
    if tokenizer == "sentencepiece":
        files["tokenizer.model"] = sentence_piece_model()
    else:
        files["tokenizer.json"] = json.loads(byte_level_tokenizer(tokenizer))
    return Checkpoint(files, dict(tensors(config)))
