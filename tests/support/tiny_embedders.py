"""Tiny embedding models, as sentence-transformers saves them. Each letter is a token, or in Qwen3's each byte."""

import json
import string

import numpy as np
import tiny_model
from tiny_checkpoint import Checkpoint, RandomWeights, random_checkpoint
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors

WIDTH, FFN_WIDTH, LAYERS, CONTEXT = 64, 128, 2, 256
SPECIAL = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
PIECES = [*SPECIAL, *string.ascii_lowercase, *",.", *(f"##{letter}" for letter in string.ascii_lowercase)]


def pooled(checkpoint, mode):
    """`mode` is mean_tokens, cls_token or lasttoken."""
    flags = {f"pooling_mode_{name}": name == mode for name in ("mean_tokens", "cls_token", "lasttoken", "max_tokens")}
    modules = [
        {"idx": index, "name": str(index), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for index, (path, kind) in enumerate([("", "Transformer"), ("1_Pooling", "Pooling")])
    ]
    checkpoint.files["modules.json"] = json.dumps(modules)
    checkpoint.files["1_Pooling/config.json"] = {"word_embedding_dimension": WIDTH} | flags
    return checkpoint


def encoder(config, weights):
    tokenizer = Tokenizer(models.WordPiece({piece: n for n, piece in enumerate(PIECES)}, unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    tokenizer.add_special_tokens(SPECIAL)
    weights.add("embeddings.word_embeddings.weight", (len(PIECES), WIDTH), 1)
    weights.add("embeddings.token_type_embeddings.weight", (2, WIDTH), 0.5)
    files = {
        "config.json": config | {"vocab_size": len(PIECES)},
        "tokenizer.json": json.loads(tokenizer.to_str()),
        "tokenizer_config.json": {"tokenizer_class": "BertTokenizer", "model_max_length": CONTEXT},
    }
    return Checkpoint(files, dict(weights))


def add_layer_norm(weights, name):
    weights.norm(name)
    weights.add(f"{name}.bias", WIDTH, 0.2)


SIZES = {
    "hidden_size": WIDTH,
    "intermediate_size": FFN_WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 2,
    "max_position_embeddings": CONTEXT,
}


def bert(mode="mean_tokens"):
    weights = RandomWeights(WIDTH)
    weights["embeddings.position_ids"] = np.arange(CONTEXT)[None]
    weights.add("embeddings.position_embeddings.weight", (CONTEXT, WIDTH), 1)
    add_layer_norm(weights, "embeddings.LayerNorm")
    for layer in (f"encoder.layer.{index}" for index in range(LAYERS)):
        for name in ("self.query", "self.key", "self.value", "output.dense"):
            weights.linear(f"{layer}.attention.{name}", WIDTH, biased=True)
        add_layer_norm(weights, f"{layer}.attention.output.LayerNorm")
        weights.linear(f"{layer}.intermediate.dense", FFN_WIDTH, biased=True)
        weights.linear(f"{layer}.output.dense", WIDTH, FFN_WIDTH, biased=True)
        add_layer_norm(weights, f"{layer}.output.LayerNorm")
    weights.linear("pooler.dense", WIDTH, biased=True)
    return pooled(encoder({"architectures": ["BertModel"], "model_type": "bert"} | SIZES, weights), mode)


def nomic_bert():
    weights = RandomWeights(WIDTH)
    add_layer_norm(weights, "emb_ln")
    for layer in (f"encoder.layers.{index}" for index in range(LAYERS)):
        weights.linear(f"{layer}.attn.Wqkv", 3 * WIDTH)
        weights.linear(f"{layer}.attn.out_proj", WIDTH)
        add_layer_norm(weights, f"{layer}.norm1")
        weights.gated_ffn(f"{layer}.mlp", FFN_WIDTH, names=("fc12", "fc11", "fc2"))
        add_layer_norm(weights, f"{layer}.norm2")
    config = {"architectures": ["NomicBertModel"], "model_type": "nomic_bert"} | SIZES
    return pooled(encoder(config, weights), "mean_tokens")


def qwen3():
    """As Qwen3-Embedding-8B: it has no output matrix, though its embeddings are not tied."""
    checkpoint = random_checkpoint("qwen3", "qwen2", head_dim=32, **SIZES)
    del checkpoint.tensors["lm_head.weight"]
    checkpoint.tensors = {name.removeprefix("model."): tensor for name, tensor in checkpoint.tensors.items()}
    tokenizer = Tokenizer.from_str(json.dumps(checkpoint.files["tokenizer.json"]))
    # Recordings need ids that no version of the trainer changes.
    tokens = [tiny_model.spell(token) for token in tiny_model.vocabulary()]
    fixed = Tokenizer(models.BPE({token: n for n, token in enumerate(tokens)}, [tuple(tokens[-1])]))
    fixed.pre_tokenizer = tokenizer.pre_tokenizer
    fixed.add_special_tokens(["<|im_end|>"])
    fixed.post_processor = processors.TemplateProcessing(
        "$A <|im_end|>", special_tokens=[("<|im_end|>", tiny_model.EOS)]
    )
    checkpoint.files["tokenizer.json"] = json.loads(fixed.to_str())
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<|im_end|>", "pad_token": "<|im_end|>"}
    checkpoint.files["tokenizer_config.json"] = settings
    return pooled(checkpoint, "lasttoken")
