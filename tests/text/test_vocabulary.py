"""What a file's vocabulary may lack, and what it may not."""

import json

import pytest
import vocabularies

BYTE_PAIR = {
    "model": "gpt2",
    "pre": "gpt-2",
    "tokens": ["a", "b", "ab", "<s>"],
    "token_type": [1, 1, 1, 3],
    "merges": ["a b"],
    "bos_token_id": 3,
}
SENTENCE_PIECE = {"model": "llama", "tokens": ["<unk>", "<s>", "</s>", "▁", "a", "b", "ab"], "scores": [0.0] * 7}
GEMMA = {"model": "gemma4", "tokens": ["a", "b", "ab", "<bos>"], "merges": ["a b"], "bos_token_id": 3}
WORD_PIECE = {"model": "bert", "tokens": ["[UNK]", "[CLS]", "[SEP]", "▁a", "b"], "token_type": [3, 3, 3, 1, 1]}


@pytest.fixture
def arguments(tmp_path):
    return lambda keys, text="ab": ("tokenize", vocabularies.write(tmp_path / "v.gguf", **keys), "--ids", text)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (BYTE_PAIR | {"model": None}, "tokenizer.ggml.model"),
        (BYTE_PAIR | {"model": "t5"}, 'unknown tokenizer model "t5"'),
        (BYTE_PAIR | {"pre": "new\x1b"}, r'unknown pre-tokenizer "new\x1b"'),
        (BYTE_PAIR | {"tokens": None}, "tokenizer.ggml.tokens"),
        (BYTE_PAIR | {"tokens": [1, 2, 3, 4]}, "tokenizer.ggml.tokens"),
        (BYTE_PAIR | {"tokens": ["a", "b", "a", "<s>"]}, 'token 2, "a", is there twice'),
        (BYTE_PAIR | {"tokens": ["a", "b", "a" * 4097, "<s>"]}, "token 2 has 4097 bytes; the limit is 4096"),
        (BYTE_PAIR | {"token_type": [1, 1]}, "token_type has 2 entries for 4 tokens"),
        (BYTE_PAIR | {"token_type": [1, 1, 7, 3]}, "token 2 has the unknown type 7"),
        (BYTE_PAIR | {"token_type": [1, -1, 1, 3]}, "token 1 has the unknown type -1"),
        (BYTE_PAIR | {"merges": None}, "tokenizer.ggml.merges"),
        (BYTE_PAIR | {"merges": ["ab"]}, 'merge 0, "ab", is not two tokens and a space'),
        (BYTE_PAIR | {"eos_token_id": 4}, "eos_token_id is 4, but there are 4 tokens"),
        (BYTE_PAIR | {"bos_token_id": "3"}, "tokenizer.ggml.bos_token_id"),
        (BYTE_PAIR | {"add_eos_token": True}, "add_eos_token is true, but there is no such token"),
        (BYTE_PAIR | {"eos_token_ids": [3, 4]}, "eos_token_ids has 4, but there are 4 tokens"),
        (GEMMA | {"bos_token_id": None}, "every text needs a start token"),
        (WORD_PIECE | {"tokens": ["?", "[CLS]", "[SEP]", "▁a", "b"]}, "a token for unknown words"),
        (WORD_PIECE | {"tokens": ["[UNK]", "[CLS]", "?", "▁a", "b"]}, "every text needs an end token"),
        (SENTENCE_PIECE | {"scores": [0.0]}, "scores has 1 entries for 7 tokens"),
        (SENTENCE_PIECE | {"scores": [0.0] * 6 + [float("nan")]}, "the score of token 6 is not a number"),
    ],
)
def test_damage_is_named(candor, arguments, keys, message):
    assert message in candor.error(*arguments(keys))


@pytest.mark.parametrize("keys", [BYTE_PAIR, SENTENCE_PIECE, GEMMA])
def test_a_byte_without_a_token_is_not_dropped(candor, arguments, keys):
    assert "the byte 0x63, for which this model has no token" in candor.error(*arguments(keys, "abc"))


@pytest.mark.parametrize(
    ("keys", "ids"),
    [
        (BYTE_PAIR, [2]),
        (BYTE_PAIR | {"token_type": None}, [2]),
        (BYTE_PAIR | {"pre": "llama-bpe"}, [3, 2]),
        (BYTE_PAIR | {"pre": "llama-bpe", "add_bos_token": False}, [2]),
        (BYTE_PAIR | {"add_eos_token": True, "eos_token_id": 3}, [2, 3]),
        (SENTENCE_PIECE, [1, 3, 6]),
        (SENTENCE_PIECE | {"scores": None}, [1, 3, 6]),
        (GEMMA | {"add_bos_token": False}, [3, 2]),
        (WORD_PIECE, [1, 3, 4, 2]),
        (WORD_PIECE | {"add_bos_token": False, "add_eos_token": False}, [1, 3, 4, 2]),
        (WORD_PIECE | {"bos_token_id": 0, "cls_token_id": 2, "eos_token_id": 0, "seperator_token_id": 1}, [2, 3, 4, 1]),
    ],
)
def test_an_absent_key_takes_its_default(candor, arguments, keys, ids):
    assert json.loads(candor(*arguments(keys)).stdout) == ids


def test_an_absent_pre_tokenizer_is_announced(candor, arguments):
    result = candor(*arguments(BYTE_PAIR | {"pre": None}))
    assert json.loads(result.stdout) == [2]
    assert "names no pre-tokenizer" in result.stderr
