"""Random text, and small vocabularies trained on it by `tokenizers` and `sentencepiece`."""

# ruff: noqa: SIM905

import functools
import io
import json
import random

import sentencepiece
import tokenizers
from tiny_model import TinyModel
from tokenizers import pre_tokenizers

NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)

# What the patterns tell apart: classes of letters, marks, digits and spaces, contractions, and the ends of ranges.
FRAGMENTS = [
    *"the The THE then hello camelCase é É e\u0301 ß ſ \u212a ǅ ʰ Привет 世界 かな 한글 ไทย्  عربي a a aa".split(),
    *"'s 'S 't 'RE 've 'm 'Ll 'd 'ſ ' ’s 0 7 42 2025 1234567 ٣ ² ½ Ⅷ ３".split(),
    *'. , ... !? - _ / // ( ) " $ + < = > ^ ~ | ` € © 。 🦙'.split(),
    *"\u200d \ufe0f \ufeff \ufffd \u180e \u200b \x00 \x7f".split(),
    *"\u07ff \u0800 \u4dff \u4e00 \u9fa5 \u9fa6 \uabff \uac00 \ud7ff \ue000 \U0010ffff".split(),
    *[" "] * 20,
    *["  ", "    ", "\t", "\n", "\n", "\n\n", "\r", "\r\n", "\x0b", "\x0c", "\x1c", "\x85", "\xa0", "\u2028", "\u3000"],
]


def random_texts(seed, count, extra=()):
    generator = random.Random(seed)
    return ["".join(generator.choices([*FRAGMENTS, *extra], k=generator.randrange(30))) for _ in range(count)]


def write(path, **keys):
    """A file with only a vocabulary. Each key goes under tokenizer.ggml, unless its value is None."""
    metadata = {f"tokenizer.ggml.{key}": value for key, value in keys.items() if value is not None}
    return TinyModel({"general.architecture": "llama"} | metadata, {}).write(path)


@functools.cache
def train_byte_pairs():
    """Tokens and merges. Training sees whole texts, so that merges would cross any boundary that a split misses."""
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=1500, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(random_texts(0, 2000), trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return sorted(model["vocab"], key=model["vocab"].get), [tuple(merge) for merge in model["merges"]]


def byte_pair_keys(added, pre="gpt-2"):
    """`added` gives further tokens their types. The first is both BOS and EOS."""
    tokens, merges = train_byte_pairs()
    return {
        "model": "gpt2",
        "pre": pre,
        "tokens": [*tokens, *added],
        "token_type": [NORMAL] * len(tokens) + list(added.values()),
        "merges": [" ".join(merge) for merge in merges],
        "bos_token_id": len(tokens),
        "eos_token_id": len(tokens),
    }


@functools.cache
def train_sentence_piece(add_space_prefix=True, user_defined=()):
    """With the options of Llama 2's and Mistral's."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(text.replace("\0", "") for text in random_texts(0, 2000)),
        model_writer=model,
        model_type="bpe",
        vocab_size=900,
        byte_fallback=True,
        character_coverage=0.98,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        allow_whitespace_only_pieces=True,
        add_dummy_prefix=add_space_prefix,
        user_defined_symbols=list(user_defined),
        num_threads=1,
        minloglevel=2,
    )
    return sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())


def sentence_piece_keys(added, add_space_prefix=True):
    model = train_sentence_piece(add_space_prefix)
    ids = range(model.vocab_size())
    kinds = {UNKNOWN: model.is_unknown, CONTROL: model.is_control, BYTE: model.is_byte, NORMAL: lambda _: True}
    return {
        "model": "llama",
        "tokens": [*map(model.id_to_piece, ids), *added],
        "token_type": [next(kind for kind, fits in kinds.items() if fits(n)) for n in ids] + list(added.values()),
        "scores": [*map(model.get_score, ids)] + [0.0] * len(added),
        "add_space_prefix": add_space_prefix,
    }


def gemma_keys(added):
    """SentencePiece's tokens with a merge for each way to make one, as in Gemma 4."""
    keys = sentence_piece_keys(added, add_space_prefix=False)
    known = set(keys["tokens"])
    halves = [(token[:cut], token[cut:]) for token in keys["tokens"] for cut in range(1, len(token))]
    merges = [" ".join(pair) for pair in halves if known.issuperset(pair)]
    return keys | {"model": "gemma4", "scores": None, "merges": merges, "bos_token_id": 1, "eos_token_id": 2}
