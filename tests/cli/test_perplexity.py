import re

import numpy as np
import pytest
import tiny_model

TEXT = b"Only the second half of each chunk is scored, and <s> is text here. " * 7


@pytest.mark.parametrize(("context", "flags", "chunks"), [(150, [], 3), (33, ["--chunks", 2, "-ub", 7], 2)])
def test_the_figure_is_that_of_llama_perplexitys_method(candor, tmp_path, context, flags, chunks):
    # With layers that add nothing, the logits after a token are a function of that token alone.
    model = tiny_model.random_model(layers=1)
    for name in ("attn_output", "ffn_down"):
        model.tensors[f"blk.0.{name}.weight"] *= 0
    states = model.tensors["token_embd.weight"].astype(np.float64)
    logits = states / np.sqrt((states**2).mean(1, keepdims=True) + 1e-5) @ model.tensors["output.weight"].T
    surprise = np.log(np.exp(logits).sum(1, keepdims=True)) - logits
    tokens = np.array([tiny_model.BOS, *TEXT])[: chunks * context].reshape(chunks, context)
    scores = surprise[tokens[:, context // 2 : -1], tokens[:, context // 2 + 1 :]].ravel()
    expected = np.exp(scores.mean())

    (tmp_path / "text").write_bytes(TEXT + b"\n")
    path = model.write(tmp_path / "m.gguf")
    output = candor("perplexity", path, "-f", "text", "-c", context, "--device", "cpu", *flags).stdout
    estimate, error = map(float, re.fullmatch(r"Final estimate: PPL = (\S+) \+/- (\S+)\n", output).groups())
    assert estimate == pytest.approx(expected, rel=1e-4)
    assert error == pytest.approx(expected * scores.std(ddof=1) / np.sqrt(scores.size), rel=1e-4)


def test_each_chunk_starts_afresh_with_bos(candor, random_model, tmp_path):
    def estimate(text):
        (tmp_path / "text").write_text(text)
        return candor("perplexity", "-m", random_model, "-f", "text", "-c", 8).stdout.split()[4]

    assert estimate("abcdefg") == estimate("abcdefg?abcdefg") != estimate("abcdefg?Abcdefg")


def test_a_text_shorter_than_a_chunk_is_refused(candor, random_model, tmp_path):
    (tmp_path / "text").write_text("short")
    assert "has 6 tokens, and one chunk needs 512" in candor.error("perplexity", random_model, "-f", "text")
