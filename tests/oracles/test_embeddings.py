"""`candor embed` against recorded vectors: llama.cpp's for the same file, and sentence-transformers' for the folder."""

import json

import numpy as np
import oracle_cases as cases
import pytest

RECORDED = {oracle: cases.recorded(oracle) for oracle in ("llama.cpp", "transformers")}
DEVICES = ("reference", "cpu", "vulkan0")


def embed(candor, model, device, texts, *flags):
    output = candor("embed", "-m", model, "--device", device, *flags, *texts, timeout=900).stdout
    return np.array([json.loads(line) for line in output.splitlines()])[:, : cases.RECORDED_DIMENSIONS]


@pytest.mark.parametrize(
    ("case", "device"),
    [
        (case, device)
        for case in cases.EMBEDDING_CASES
        for device in DEVICES
        if (case, device) != ("bert-cls", "vulkan0")
    ],
)
def test_a_tiny_embedding_model_agrees(candor, tmp_path, record_property, case, device):
    # The numbers are about 1 in size. The longest text crosses a page and, where attention is causal, a batch.
    model = cases.write_gguf(case, tmp_path, candor)
    vectors = embed(candor, model, device, cases.TEXTS, "--embd-normalize", "-1", "-ub", 70)
    for oracle, recorded in RECORDED.items():
        difference = np.abs(vectors - recorded[case]).max()
        record_property(oracle, difference)
        assert difference <= 0.005, oracle


@pytest.mark.parametrize("device", DEVICES)
def test_the_real_embedding_model_agrees_with_sentence_transformers(online_candor, record_property, device):
    # Of unit length, so the numbers are about 0.05 in size.
    vectors = embed(online_candor, cases.REAL_EMBEDDER, device, cases.REAL_TEXTS)
    difference = np.abs(vectors - RECORDED["transformers"][cases.REAL_EMBEDDER]).max()
    record_property("transformers", difference)
    assert difference <= 0.0005
