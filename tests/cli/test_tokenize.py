import json

import pytest
import tiny_model


@pytest.mark.parametrize("name", ["deepseek-coder", "gpt-2", "llama-spm", "starcoder"])
def test_public_vocabularies_give_the_published_ids(candor, public_data, name):
    vocabulary = public_data / "vocab" / f"ggml-vocab-{name}.gguf"
    texts = vocabulary.with_suffix(".gguf.inp").read_bytes().split(b"\n__ggml_vocab_test__\n")[:-1]
    lines = vocabulary.with_suffix(".gguf.out").read_text().splitlines()
    assert texts
    for text, line in zip(texts, lines, strict=True):
        result = candor("tokenize", vocabulary, "--stdin", "--ids", "--no-bos", input=text)
        assert json.loads(result.stdout) == [int(word) for word in line.split()], text


def test_the_text_is_taken_byte_for_byte_from_any_source(candor, hello, tmp_path):
    text = b"\xef\xbb\xbfa\\n \xff\r\n"
    (tmp_path / "text").write_bytes(text)
    for source in ([text], ["-p", text], ["-f", "text"], ["--stdin"]):
        result = candor("tokenize", "-m", hello, "--ids", *source, input=text)
        assert json.loads(result.stdout) == [tiny_model.BOS, *text]


def test_pieces_and_control_tokens(candor, hello):
    def tokens(*args):
        return json.loads(candor("tokenize", hello, "--no-bos", *args).stdout)

    assert tokens('"<|im_end|>') == [{"id": 34, "piece": '"'}, {"id": tiny_model.EOS, "piece": "<|im_end|>"}]
    assert tokens("é") == [{"id": 0xC3, "piece": "\ufffd"}, {"id": 0xA9, "piece": "\ufffd"}]
    assert tokens("--ids", "--no-parse-special", "<s>") == list(b"<s>")
    assert tokens("") == tokens("--ids", "-p", "") == []
