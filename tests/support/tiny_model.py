"""Builds GGUF models of a few hundred kilobytes with the `gguf` package, which shares no code with Candor.

Token n below 256 is the byte n, so a prompt has as many tokens as bytes, plus its control tokens.
"""

from dataclasses import dataclass, field

import gguf
import numpy as np

CONTROL_TOKENS = [b"<s>", b"<|im_start|>", b"<|im_end|>"]
BOS, TURN_START, EOS = 256, 257, 258
WIDTH, HEADS, KV_HEADS, FFN_WIDTH = 64, 2, 1, 128

CHATML = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


@dataclass
class TinyModel:
    """A model that a test may edit before it is written."""

    metadata: dict
    tensors: dict
    types: dict = field(default_factory=dict)  # Of the tensors that are given as encoded bytes.

    def write(self, path):
        metadata = dict(self.metadata)
        writer = gguf.GGUFWriter(path, metadata.pop("general.architecture"))
        adders = {
            bool: writer.add_bool,
            int: writer.add_uint32,
            float: writer.add_float32,
            str: writer.add_string,
            list: writer.add_array,
        }
        for key, value in metadata.items():
            adders[type(value)](key, value)
        for name, tensor in self.tensors.items():
            writer.add_tensor(name, tensor, raw_dtype=self.types.get(name))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path


def spell(piece):
    """Bytes as byte-level BPE writes them in a vocabulary."""
    hidden = [*range(33), *range(127, 161), 173]
    return "".join(chr(256 + hidden.index(byte) if byte in hidden else byte) for byte in piece)


def vocabulary(pieces=()):
    # A vocabulary needs a merge. This one is of bytes that no text holds.
    tokens = [bytes([byte]) for byte in range(256)] + CONTROL_TOKENS + [b"\xfe\xff"]
    return tokens + [piece for piece in pieces if piece not in tokens]


def build(tokens, layers, context, matrix):
    head_width = WIDTH // HEADS
    metadata = {
        "general.architecture": "llama",
        "general.file_type": int(gguf.LlamaFileType.ALL_F32),
        "llama.context_length": context,
        "llama.embedding_length": WIDTH,
        "llama.block_count": layers,
        "llama.feed_forward_length": FFN_WIDTH,
        "llama.attention.head_count": HEADS,
        "llama.attention.head_count_kv": KV_HEADS,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "gpt2",
        "tokenizer.ggml.pre": "gpt-2",
        "tokenizer.ggml.tokens": [spell(token) for token in tokens],
        "tokenizer.ggml.token_type": [3 if token in CONTROL_TOKENS else 1 for token in tokens],
        "tokenizer.ggml.merges": [spell(b"\xfe") + " " + spell(b"\xff")],
        "tokenizer.ggml.bos_token_id": BOS,
        "tokenizer.ggml.eos_token_id": EOS,
        "tokenizer.ggml.add_bos_token": True,
        "tokenizer.chat_template": CHATML,
    }
    norm = np.ones(WIDTH, np.float32)
    tensors = {"token_embd": matrix(len(tokens), WIDTH), "output_norm": norm, "output": matrix(len(tokens), WIDTH)}
    for layer in range(layers):
        tensors |= {
            f"blk.{layer}.attn_norm": norm,
            f"blk.{layer}.attn_q": matrix(WIDTH, WIDTH),
            f"blk.{layer}.attn_k": matrix(KV_HEADS * head_width, WIDTH),
            f"blk.{layer}.attn_v": matrix(KV_HEADS * head_width, WIDTH),
            f"blk.{layer}.attn_output": matrix(WIDTH, WIDTH),
            f"blk.{layer}.ffn_norm": norm,
            f"blk.{layer}.ffn_gate": matrix(FFN_WIDTH, WIDTH),
            f"blk.{layer}.ffn_up": matrix(FFN_WIDTH, WIDTH),
            f"blk.{layer}.ffn_down": matrix(WIDTH, FFN_WIDTH),
        }
    return TinyModel(metadata, {f"{name}.weight": tensor for name, tensor in tensors.items()})


def random_model(context=512, layers=2, seed=0):
    """A llama with Gaussian weights: every logit depends on the whole prompt."""
    random = np.random.default_rng(seed)
    return build(vocabulary(), layers, context, lambda *shape: random.normal(0, 0.15, shape).astype(np.float32))


def scripted_model(reply, context=512, endless=False):
    """A llama that answers every prompt with `reply`: distinct strings or bytes, a token each.

    Its layers add nothing. Each piece has a one-hot embedding, which the output matrix maps to the next piece; all
    other tokens share the one that leads to the first. An endless model starts again instead of ending its turn.
    """
    pieces = [piece.encode() if isinstance(piece, str) else piece for piece in reply]
    assert len(set(pieces)) == len(pieces) < WIDTH
    tokens = vocabulary(pieces)
    ids = [tokens.index(piece) for piece in pieces]
    model = build(tokens, 1, context, lambda *shape: np.zeros(shape, np.float32))
    place = np.zeros(len(tokens), int)
    place[ids] = range(1, len(ids) + 1)
    model.tensors["token_embd.weight"][range(len(tokens)), place] = 1
    model.tensors["output.weight"][[*ids, ids[0] if endless else EOS], range(len(ids) + 1)] = 5
    return model
