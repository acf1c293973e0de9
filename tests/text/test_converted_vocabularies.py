"""From a tokenizer's files through `candor convert` to ids, against `tokenizers` and `sentencepiece`."""

import functools
import itertools
import json
import re
import sys
import unicodedata
from pathlib import Path

import gguf
import huggingface_hub
import pytest
import tokenizers
import vocabularies
from test_tokenizers import BYTES, O200K, QWEN35, long_words, split_by
from tiny_checkpoint import random_checkpoint
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, processors
from vocabularies import CONTROL, NORMAL, USER_DEFINED, random_texts

BERT_TOKENS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
BERT_FRAGMENTS = [*BERT_TOKENS, *"[cls] ## ##a ▁ a▁the İ ΟΔΟΣ ≠ \u1fef \uf900 \U0002b820 \xad Å ñ".split(), "a" * 49]  # noqa: SIM905
GEMMA_TOKENS = ["<pad>", "<eos>", "<bos>", "<|turn>", "<turn|>", "<|channel>"]


@pytest.fixture
def folder_with(tmp_path):
    """Any small model will carry a vocabulary."""
    numbers = itertools.count()

    def write(tokenizer, edit=lambda saved: None, **settings):
        checkpoint = random_checkpoint(vocab_size=tokenizer.get_vocab_size() + 2, hidden_size=32)
        checkpoint.files |= {"tokenizer.json": json.loads(tokenizer.to_str()), "tokenizer_config.json": settings}
        edit(checkpoint.files["tokenizer.json"])
        return checkpoint.write(tmp_path / str(next(numbers)))

    return write


@pytest.fixture
def convert(candor, folder_with):
    def run(*arguments, **settings):
        folder = folder_with(*arguments, **settings)
        candor("convert", folder, "-o", folder / "out.gguf")
        return folder / "out.gguf"

    return run


def key(path, name):
    return gguf.GGUFReader(path).fields[f"tokenizer.ggml.{name}"].contents()


def framed(candor, model, text):
    return json.loads(candor("tokenize", model, "--stdin", "--ids", input=text).stdout)


def assert_same_ids(probe, oracle, texts):
    for text in texts:
        assert probe.ask(text=text) == oracle.encode(text, add_special_tokens=False).ids, ascii(text[:200])


@functools.cache
def word_piece(lowercase=True, strip_accents=None):
    tokenizer = Tokenizer(models.WordPiece(unk_token="[UNK]"))
    tokenizer.normalizer = normalizers.BertNormalizer(lowercase=lowercase, strip_accents=strip_accents)
    tokenizer.pre_tokenizer = pre_tokenizers.BertPreTokenizer()
    trainer = tokenizers.trainers.WordPieceTrainer(vocab_size=700, special_tokens=BERT_TOKENS, show_progress=False)
    tokenizer.train_from_iterator(random_texts(0, 2000, ["İ", "ΟΔΟΣ", "Å"]), trainer)
    tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    return tokenizer


@pytest.mark.parametrize(("lowercase", "strip_accents"), [(True, None), (False, None), (True, False), (False, True)])
def test_word_piece(candor, convert, load, lowercase, strip_accents):
    oracle = word_piece(lowercase, strip_accents)
    model = convert(oracle)
    lengths = ["a" * 100, "a" * 101, "é" * 100, "e\u0301" * 100, "a\u200b" * 100, "한" * 34]
    assert_same_ids(load(model), oracle, random_texts(4, 1500, BERT_FRAGMENTS) + lengths + long_words())
    assert framed(candor, model, "") == [2, 3]
    assert framed(candor, model, b"The\xff a") == oracle.encode("The\ufffd a").ids


def test_word_piece_takes_megabytes_of_the_longest_words(convert, load):
    oracle = word_piece()
    word = "a7" * 50 + " "
    probe = load(convert(oracle))
    assert probe.ask(text=word * 20_000) == oracle.encode(word, add_special_tokens=False).ids * 20_000
    assert probe.ask(text="a" * 2**21) == [oracle.token_to_id("[UNK]")]


@pytest.mark.usefixtures("online_candor")
@pytest.mark.parametrize("repository", ["sentence-transformers/all-MiniLM-L6-v2", "google-bert/bert-base-cased"])
def test_real_word_piece(candor, convert, load, repository):
    saved = Path(huggingface_hub.hf_hub_download(repository, "tokenizer.json")).read_text(encoding="utf-8")
    oracle = Tokenizer.from_str(saved)
    oracle.no_padding()
    oracle.no_truncation()
    model = convert(oracle, lambda tokenizer: tokenizer.update(json.loads(saved)))
    # The library's tables are older than the system's, so these are the characters on which any two versions agree.
    old = unicodedata.ucd_3_2_0
    characters = [chr(code) for code in range(sys.maxunicode + 1) if old.category(chr(code)) not in ("Cn", "Cs", "Co")]
    characters = [c for c in characters if old.category(c) == unicodedata.category(c)]
    every = [" ".join(f"a{c}b {c}" for c in characters[at : at + 50]) for at in range(0, len(characters), 50)]
    assert_same_ids(load(model), oracle, random_texts(5, 1000, BERT_FRAGMENTS) + long_words() + every)
    assert framed(candor, model, "Héllo, 世界") == oracle.encode("Héllo, 世界").ids


def test_tokenizer_config_decides_about_case(convert):
    assert key(convert(word_piece(), do_lower_case=False), "normalizer.lowercase") is False


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda saved: saved.update(normalizer={"type": "NFKC"}), "error: .*NFKC"),
        (lambda saved: saved.update(pre_tokenizer=None), "error: .*BertPreTokenizer"),
        (lambda saved: saved.update(post_processor=None), r"error: .*\[CLS\] and \[SEP\]"),
        (lambda saved: saved["model"].update(unk_token="?!?"), "error: .*unk_token is not a token"),
        (lambda saved: saved["model"].update(max_input_chars_per_word=200), "cannot express max_input_chars"),
        (lambda saved: saved["normalizer"].update(handle_chinese_chars=False), "cannot express .*Chinese"),
        (lambda saved: saved["normalizer"].update(clean_text=False), "cannot express .*control characters"),
        (lambda saved: saved["added_tokens"][4].update(special=False), "cannot express words that were added"),
    ],
)
def test_unusual_word_piece_is_refused_or_announced(candor, folder_with, edit, message):
    status = 1 if message.startswith("error") else 0
    assert re.search(message, candor("convert", folder_with(word_piece(), edit), status=status).stderr)


def gemma():
    keys = vocabularies.gemma_keys({})
    merges = [tuple(merge.split(" ")) for merge in keys["merges"]]
    # Unlike SentencePiece's scores, this order cannot be told from the tokens.
    merges = merges[1::2] + merges[::2]
    ids = {token: n for n, token in enumerate(keys["tokens"])}
    tokenizer = Tokenizer(models.BPE(ids, merges, unk_token="<unk>", byte_fallback=True))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre_tokenizers.Split(" ", "merged_with_previous")
    tokenizer.add_special_tokens(GEMMA_TOKENS)
    tokenizer.add_tokens([tokenizers.AddedToken("<table>", normalized=False)])
    return tokenizer


def test_gemma(candor, convert, load):
    oracle = gemma()
    model = convert(oracle, bos_token="<bos>", eos_token="<eos>")
    assert key(model, "model") == "gemma4"
    kinds = dict(zip(key(model, "tokens"), key(model, "token_type"), strict=True))
    assert [kinds[token] for token in ("<|turn>", "<|channel>", "▁")] == [CONTROL, USER_DEFINED, NORMAL]
    assert_same_ids(load(model), oracle, random_texts(6, 1000, [*GEMMA_TOKENS, "<table>", "▁"]) + long_words())
    assert framed(candor, model, "a") == oracle.encode("<bos>a").ids


def test_gemma3(candor, tmp_path, load):
    """Its tokenizer.model has user-defined runs of spaces and line breaks, HTML tags and the marks of a turn."""
    marks = ("<start_of_turn>", "<end_of_turn>")
    oracle = vocabularies.train_sentence_piece(False, (*marks, "\n", "\n\n", "▁▁", "▁▁▁", "<table>"))
    size = oracle.vocab_size()
    checkpoint = random_checkpoint(vocab_size=size, hidden_size=32)
    checkpoint.files.pop("tokenizer.json")
    checkpoint.files["tokenizer_config.json"] = {"bos_token": "<s>", "eos_token": "</s>"}
    folder = checkpoint.write(tmp_path / "gemma3")
    (folder / "tokenizer.model").write_bytes(oracle.serialized_model_proto())
    candor("convert", folder, "-o", folder / "out.gguf")
    probe = load(folder / "out.gguf")
    for text in random_texts(7, 1000, [*marks, "<table>", "<tab"]) + long_words():
        assert probe.ask(text=text) == oracle.encode(text), ascii(text[:200])
    assert framed(candor, folder / "out.gguf", "a") == [oracle.bos_id(), *oracle.encode("a")]

    message = {"role": "user", "content": "".join(marks)}
    ids = probe.ask(template="<start_of_turn>{{ messages[0].content }}<end_of_turn>", variables={}, messages=[message])
    assert [ids.count(oracle.piece_to_id(mark)) for mark in marks] == [1, 1]


def byte_level(pattern):
    tokens, merges = vocabularies.train_byte_pairs()
    tokenizer = Tokenizer(models.BPE({t: n for n, t in enumerate(tokens)}, merges, ignore_merges=pattern == O200K))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*split_by(pattern), BYTES])
    tokenizer.add_special_tokens(["<|endoftext|>", "<stop>"])
    return tokenizer


@pytest.mark.parametrize(("pattern", "name"), [(QWEN35, "qwen35"), (O200K, "gpt-4o")], ids=["qwen35", "gpt-4o"])
def test_patterns_are_recognised(convert, pattern, name):
    assert key(convert(byte_level(pattern), eos_token="<stop>"), "pre") == name


def test_an_embedding_model_ends_every_text_with_its_own_token(candor, convert):
    oracle = byte_level(QWEN35)
    last = ("<|endoftext|>", oracle.token_to_id("<|endoftext|>"))
    oracle.post_processor = processors.TemplateProcessing("$A <|endoftext|>", special_tokens=[last])
    model = convert(oracle, eos_token="<stop>", add_bos_token=False)
    assert framed(candor, model, "the end") == oracle.encode("the end").ids
    assert key(model, "eot_token_id") == oracle.token_to_id("<stop>")
