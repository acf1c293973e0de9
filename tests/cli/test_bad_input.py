"""Broken models and prompts end with status 1 and their cause, before any weights are loaded."""

import re
import resource
import struct

import numpy as np
import pytest
import tiny_model

LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:" + b"0" * 64 + b"\nsize 270885952\n"


def refusal(candor, *args, **options):
    """The message of a run that has little memory and one second of processor time, however busy the machine is."""
    limits = {resource.RLIMIT_DATA: 256 << 20, resource.RLIMIT_CPU: 1}
    # With a device that does not exist, getting as far as loading would be another error.
    return candor.error("run", *args, "--device", "absent", "--log-disable", limits=limits, **options)


def with_weight_type(model, number):
    # A tensor's entry is its name, the count of dimensions, two of them, and its type.
    at = model.index(b"token_embd.weight") + len("token_embd.weight") + 4 + 16
    return model[:at] + struct.pack("<I", number) + model[at + 4 :]


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda model: b"", "empty"),
        (lambda model: model[:700], "truncated"),
        (lambda model: model[:-1000], "truncated"),
        (lambda model: b"<!DOCTYPE html>\n<html><body>Sign in</body></html>", "HTML"),
        (lambda model: LFS_POINTER, "Git LFS"),
        (lambda model: b"tjgg" + model[4:], "GGML"),
        (lambda model: model[:4] + struct.pack("<I", 9) + model[8:], "version 9"),
        (lambda model: model[:8] + struct.pack("<Q", 2**60) + model[16:], str(2**60)),
        (lambda model: model[:16] + struct.pack("<Q", 2**60) + model[24:], str(2**60)),
        (lambda model: model[:24] + struct.pack("<Q", 2**40) + model[32:], str(2**40)),
        (lambda model: with_weight_type(model, 99), "type.* 99"),
        (lambda model: with_weight_type(model, 35), "TQ2_0"),
    ],
)
def test_a_damaged_file(candor, random_model, damage, cause):
    random_model.write_bytes(damage(random_model.read_bytes()))
    message = refusal(candor, random_model, "Hi")
    assert random_model.name in message
    assert re.search(cause, message.replace(str(random_model), ""))


@pytest.mark.parametrize(
    ("metadata", "tensors", "cause"),
    [
        ({"general.architecture": "mamba"}, {}, "architecture.*mamba"),
        ({"tokenizer.ggml.pre": "klingon"}, {}, "pre-tokenizer.*klingon"),
        ({"llama.block_count": 4_000_000_000}, {}, "4000000000"),
        ({"llama.attention.head_count": 0}, {}, "head_count"),
        ({"llama.embedding_length": 96}, {}, "token_embd.*96"),
        ({}, {"blk.1.ffn_up.weight": np.zeros((128, 32), np.float32)}, "blk.1.ffn_up.*32"),
        ({"tokenizer.chat_template": "{% if %}"}, {}, "template"),
        ({"tokenizer.chat_template": "{{ raise_exception('no thanks') }}"}, {}, "no thanks"),
    ],
)
def test_a_model_that_makes_no_sense(candor, tmp_path, metadata, tensors, cause):
    model = tiny_model.random_model()
    model.metadata |= metadata
    model.tensors |= tensors
    assert re.search(cause, refusal(candor, model.write(tmp_path / "m.gguf").name, "Hi"))


def test_a_model_without_a_template_points_to_raw(candor, tmp_path):
    model = tiny_model.scripted_model(["yes"])
    del model.metadata["tokenizer.chat_template"]
    path = model.write(tmp_path / "m.gguf")
    assert "--raw" in refusal(candor, path, "Hi")
    assert candor("run", path, "Hi", "--raw").stdout == "yes\n"


def test_a_missing_file(candor):
    assert "missing.gguf" in refusal(candor, "./missing.gguf", "Hi")


@pytest.mark.parametrize(
    ("flags", "piped", "cause"),
    [
        ([], b"x" * 512, "too long: 513 tokens, and the context holds 512"),
        (["-c", 64], b"x" * 64, "too long: 65 tokens, and the context holds 64\n.*\n.*-c .* 512"),
        ([], b"x" * (15 << 20), "too long"),
        ([], b"x" * (17 << 20), "larger than the limit of 16 MiB"),
        ([], "Hi".encode("utf-16"), "standard input is UTF-16"),
        ([], "café au lait".encode("latin-1"), "not UTF-8 text: byte 3 is 0xe9"),
    ],
    ids=["past the ceiling", "past -c", "megabytes", "past the limit", "UTF-16", "Latin-1"],
)
def test_a_prompt_that_cannot_be_answered(candor, random_model, flags, piped, cause):
    assert re.search(cause, refusal(candor, random_model, "--raw", *flags, input=piped))


@pytest.mark.parametrize("flag", ["-p", "-sys", "-r"])
def test_an_argument_that_is_not_utf8(candor, random_model, flag):
    assert "not UTF-8 text: byte 3 is 0xe9" in refusal(candor, random_model, flag, b"caf\xe9!", input="Hi")


def test_an_empty_prompt_is_refused(candor, random_model):
    assert "the prompt is empty" in refusal(candor, random_model, "")


@pytest.mark.parametrize(
    ("size", "cause"), [(70_000, "70001 tokens, and the context holds 65536"), (3 << 20, "at least 26")]
)
def test_a_prompt_too_long_for_a_long_context_is_refused_before_loading(candor, tmp_path, size, cause):
    model = tiny_model.scripted_model(["y" * 100], context=200_000).write(tmp_path / "long.gguf")
    stderr = candor("run", model, "--raw", "--device", "cpu", input=b"x" * size, status=1).stderr
    assert stderr.startswith(f"error: the prompt is too long: {cause}")
