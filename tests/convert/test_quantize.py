import json
import resource
import signal
from pathlib import Path

import gguf
import numpy as np
import pytest
import quantizer_cases
import tiny_families
import tiny_model
from tiny_checkpoint import random_checkpoint

RECORDING = json.loads((Path(__file__).parents[1] / "oracles" / "llama-quantize.json").read_text())
LLAMA_QUANTIZE = {case: entry["result"] for case, entry in RECORDING.items()}


@pytest.fixture
def source(tmp_path):
    return tiny_model.random_model().write(tmp_path / "tiny-f32.gguf")


def fields(path):
    read = gguf.GGUFReader(path).fields
    return {key: (field.types, field.contents()) for key, field in read.items() if not key.startswith("GGUF.")}


@pytest.mark.parametrize("quantization", quantizer_cases.QUANTIZATIONS)
@pytest.mark.parametrize("shape", quantizer_cases.SHAPES)
def test_types_are_llama_quantizes_and_errors_no_larger(candor, tmp_path, record_property, shape, quantization):
    model = quantizer_cases.unquantized_model(shape)
    candor("quantize", model.write(tmp_path / "in.gguf"), "out.gguf", quantization)
    ours = quantizer_cases.outcome(model, tmp_path / "out.gguf")
    theirs = LLAMA_QUANTIZE[f"{shape}-{quantization}"]
    assert ours["file_type"] == theirs["file_type"]
    for role, expected in theirs["roles"].items():
        record_property(role, (ours["roles"][role]["error"], expected["error"]))
        assert ours["roles"][role]["types"] == expected["types"], role
        assert ours["roles"][role]["error"] <= expected["error"], role


@pytest.mark.parametrize("family", quantizer_cases.FAMILIES)
def test_each_family_gets_llama_quantizes_types(candor, tmp_path, family):
    candor("convert", quantizer_cases.FAMILIES[family]().write(tmp_path / "tiny"), "-o", "in.gguf")
    for quantization in quantizer_cases.QUANTIZATIONS:
        candor("quantize", "in.gguf", "out.gguf", quantization)
        assert quantizer_cases.types(tmp_path / "out.gguf") == LLAMA_QUANTIZE[f"{family}-{quantization}"], quantization


def test_mxfp4_experts_are_kept_unless_requantizing_is_allowed(candor, tmp_path):
    candor("convert", tiny_families.gpt_oss(mxfp4=True).write(tmp_path / "tiny"), "-o", "in.gguf")
    assert "experts stay MXFP4" in candor("quantize", "in.gguf", "kept.gguf", "Q8_0").stderr
    candor("quantize", "in.gguf", "changed.gguf", "Q8_0", "--allow-requantize")
    for name, experts in (("kept.gguf", "MXFP4 MXFP4"), ("changed.gguf", "Q8_0 Q8_0")):
        types = quantizer_cases.types(tmp_path / name)
        assert (types["ffn_up_exps"], types["attn_q"]) == (experts, "Q8_0 Q8_0")


def test_metadata_is_kept_and_the_output_is_named_after_the_input(candor, tmp_path, source):
    assert candor("quantize", source, "q8_0").stdout == f"{tmp_path / 'tiny-Q8_0.gguf'}\n"
    count = [gguf.GGUFValueType.UINT32]
    changed = {"general.file_type": (count, 7), "general.quantization_version": (count, 2)}
    assert fields(tmp_path / "tiny-Q8_0.gguf") == fields(source) | changed


def test_a_substituted_type_is_announced(candor, source):
    assert "Q5_0 for Q4_K" in candor("quantize", source, "Q4_K_M").stderr


def test_threads_and_batches_do_not_change_the_weights(candor, tmp_path):
    # More weights than are encoded at once, made of a few rows that fit no batch evenly.
    rows = np.random.default_rng(0).normal(size=(3, 768)).astype(np.float16)
    model = tiny_model.random_model()
    model.tensors = {"output.weight": np.tile(rows, (2000, 1)), "token_embd.weight": rows}
    model.write(tmp_path / "in.gguf")
    candor("quantize", "in.gguf", "one.gguf", "Q8_0", 1)
    candor("quantize", "in.gguf", "three.gguf", "Q8_0", "-t", 3)
    assert (tmp_path / "one.gguf").read_bytes() == (tmp_path / "three.gguf").read_bytes()
    large, small = gguf.GGUFReader(tmp_path / "one.gguf").tensors
    assert np.array_equal(large.data, np.tile(small.data, (2000, 1)))


@pytest.mark.parametrize("small_first_shard", [False, True])
def test_shards_become_one_file(candor, tmp_path, source, small_first_shard):
    reader = gguf.GGUFReader(source)
    writer = gguf.GGUFWriter(tmp_path / "split.gguf", "llama", split_max_tensors=8, small_first_shard=small_first_shard)
    for key, (types, value) in fields(source).items():
        if key != "general.architecture":
            writer.add_key_value(key, value, types[0], types[-1])
    for tensor in reader.tensors:
        writer.add_tensor(tensor.name, tensor.data)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    first, *_, last = sorted(tmp_path.glob("split-*"))
    candor("quantize", last, "Q4_0")
    candor("quantize", source, "Q4_0")
    assert (tmp_path / "split-Q4_0.gguf").read_bytes() == (tmp_path / "tiny-Q4_0.gguf").read_bytes()
    assert "would destroy the input" in candor.error("quantize", last, first, "Q4_0")


def test_quantizing_twice_needs_consent(candor, source):
    candor("quantize", source, "once.gguf", "Q8_0")
    assert "--allow-requantize" in candor.error("quantize", "once.gguf", "Q4_0")
    candor("quantize", "once.gguf", "Q4_0", "--allow-requantize")


def test_bad_arguments(candor, tmp_path, source):
    (tmp_path / "link.gguf").symlink_to(source)
    assert "would destroy the input" in candor.error("quantize", source, "link.gguf", "Q8_0")
    assert "Q4_K_M, Q5_K_M" in candor.error("quantize", source, "IQ2_XS")
    assert "absent/out.gguf" in candor.error("quantize", source, "absent/out.gguf", "Q8_0")


@pytest.mark.parametrize("command", ["convert", "quantize"])
def test_a_disk_that_fills_up_loses_nothing(candor, tmp_path, source, command):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    output = tmp_path / "out" / "model.gguf"
    output.parent.mkdir()
    output.write_text("an earlier model")
    folder = random_checkpoint().write(tmp_path / "folder")
    arguments = [folder, "-o", output] if command == "convert" else [source, output, "Q8_0"]
    assert f"cannot write {output}" in candor.error(command, *arguments, preexec_fn=limit_file_size)
    assert list(output.parent.iterdir()) == [output]
    assert output.read_text() == "an earlier model"
