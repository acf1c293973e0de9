"""Words and ids, against `tokenizers` and `sentencepiece`. tests/cli checks the public vocabularies' published ids."""

import json
import random

import pytest
import tiny_model
import tokenizers
import vocabularies
from tokenizers import pre_tokenizers as steps
from vocabularies import CONTROL, NORMAL, USER_DEFINED, random_texts


def split_by(*patterns):
    return [steps.Split(tokenizers.Regex(pattern), "isolated") for pattern in patterns]


def llama3_with(digits):
    start = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+"
    return split_by(start + "|" + digits + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+")


BYTES = steps.ByteLevel(add_prefix_space=False, use_regex=False)
GPT2 = steps.ByteLevel(add_prefix_space=False)
DIGITS = steps.Digits(individual_digits=True)
TEKKEN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+|[^\r\n\p{L}\p{N}]?"
    r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN35 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)
O200K = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)

# The steps in each family's tokenizer.json.
FAMILIES = {
    "gpt-2": [GPT2],
    "smollm": [DIGITS, GPT2],
    "starcoder": [DIGITS, GPT2],
    "llama-bpe": [*llama3_with(r"\p{N}{1,3}"), BYTES],
    "qwen2": [*llama3_with(r"\p{N}"), BYTES],
    "qwen35": [*split_by(QWEN35), BYTES],
    "gpt-4o": [*split_by(O200K), BYTES],
    "tekken": [*split_by(TEKKEN), BYTES],
    "deepseek-coder": [*split_by("[\r\n]", r"\s?\p{L}+", r"\s?\p{P}+", "[一-龥ࠀ-一가-\ud7ff]+"), DIGITS, BYTES],
}
ADDED = {"<|end|>": CONTROL, "<think>": USER_DEFINED, "<think>\n": USER_DEFINED, "k>\n\n": USER_DEFINED}


def oracle(family, tokens, merges):
    whole_words = family in ("llama-bpe", "tekken", "gpt-4o")
    model = tokenizers.models.BPE({token: n for n, token in enumerate(tokens)}, merges, ignore_merges=whole_words)
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer = steps.Sequence(FAMILIES[family])
    return tokenizer


def long_words():
    """Longer than the window in which Candor merges."""
    generator = random.Random(3)
    mixed = [
        "".join(generator.choices(parts, k=5000)) for parts in (["a", "aa", "the", "n"], "世界かな", " \t\n", "./-")
    ]
    return [*mixed, "a" * 5001, " " * 5001, "7" * 5001]


@pytest.mark.parametrize("family", FAMILIES)
def test_words_are_those_of_tokenizers(probe, family):
    splitter = steps.Sequence(FAMILIES[family])
    for text in random_texts(1, 1500):
        words = [BYTES.pre_tokenize_str(word)[0][0] for word in probe.ask(pre_tokenizer=family, text=text)]
        assert words == [word for word, _ in splitter.pre_tokenize_str(text)], repr(text)


@pytest.mark.parametrize("family", FAMILIES)
def test_byte_pair_ids_are_those_of_tokenizers_and_give_the_text_back(load, tmp_path, family):
    # No merge leads to this word: only the families that take a known word whole arrive at it.
    keys = vocabularies.byte_pair_keys(ADDED | {"Ġzebra": NORMAL}, family)
    expected = oracle(family, keys["tokens"], vocabularies.train_byte_pairs()[1])
    expected.add_tokens(list(ADDED))
    actual = load(vocabularies.write(tmp_path / "v.gguf", **keys))
    for text in random_texts(2, 400, [*ADDED, "<|end", " zebra"]) + long_words():
        ids = actual.ask(text=text)
        assert ids == expected.encode(text).ids, repr(text)
        assert actual.ask(ids=ids) == text


@pytest.mark.parametrize("prefix", [" ", ""])
def test_sentence_piece_ids_are_those_of_sentencepiece_and_give_the_text_back(load, tmp_path, prefix):
    actual = load(vocabularies.write(tmp_path / "v.gguf", **vocabularies.sentence_piece_keys({}, bool(prefix))))
    expected = vocabularies.train_sentence_piece(bool(prefix))
    for text in random_texts(2, 1000, ["<0x41>", "\u2581"]) + long_words():
        ids = actual.ask(text=text)
        assert ids == expected.encode(text), repr(text)
        assert actual.ask(ids=ids) == (text and prefix + text.replace("\u2581", " "))


def test_sentence_piece_starts_afresh_after_a_control_token(load, tmp_path):
    actual = load(vocabularies.write(tmp_path / "v.gguf", **vocabularies.sentence_piece_keys({})))
    encode = vocabularies.train_sentence_piece().encode
    assert actual.ask(text="<s>the</s><s> a") == [1, *encode("the"), 2, 1, *encode(" a")]


@pytest.mark.parametrize(
    "keys", [vocabularies.byte_pair_keys, vocabularies.sentence_piece_keys, vocabularies.gemma_keys]
)
def test_bytes_that_are_not_utf8_are_kept(candor, tmp_path, keys):
    keys = keys({"<|end|>": CONTROL})
    text = b"the\xff \xc3 \xe4\xb8the\xed\xa0\x80\xc0\xaf\xf4\x90\x80\x80\xf0\x9f\xa6"
    result = candor(
        "tokenize", vocabularies.write(tmp_path / "v.gguf", **keys), "--stdin", "--ids", "--no-bos", input=text
    )
    tokens = [keys["tokens"][n] for n in json.loads(result.stdout)]
    if keys["model"] == "gpt2":
        assert "".join(tokens) == tiny_model.spell(text)
    else:
        pieces = [bytes.fromhex(t[3:5]) if t.startswith("<0x") else t.replace("\u2581", " ").encode() for t in tokens]
        assert b"".join(pieces) == (b" " if keys["model"] == "llama" else b"") + text


@pytest.mark.parametrize("family", [*FAMILIES, "sentencepiece", "gemma4"])
def test_a_megabyte_of_one_run(load, tmp_path, family):
    if family in FAMILIES:
        keys = vocabularies.byte_pair_keys(ADDED, family)
    else:
        keys = vocabularies.gemma_keys({}) if family == "gemma4" else vocabularies.sentence_piece_keys({}, False)
    actual = load(vocabularies.write(tmp_path / "v.gguf", **keys))
    # A pattern that backtracks gives up on the capitals or the spaces.
    for text in ("THE" * 350_000, " " * 2**20 + "a"):
        assert actual.ask(ids=actual.ask(text=text)) == text
