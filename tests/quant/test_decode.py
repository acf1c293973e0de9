"""Decoding against the `gguf` package. `candor quantize` to F32 writes out what the reference decoder gives."""

import gguf
import numpy as np
import pytest
import tiny_model

from bench.random_weights import WEIGHT_TYPES, random_weights


def decoded_by_candor(candor, stored, weight_type):
    model = tiny_model.random_model()
    model.tensors, model.types = {"output.weight": stored}, {"output.weight": weight_type}
    candor("quantize", "--allow-requantize", model.write(candor.folder / "in.gguf"), "out.gguf", "F32")
    return gguf.GGUFReader(candor.folder / "out.gguf").tensors[0].data


@pytest.mark.parametrize("deviation", [1e-5, 0.02, 1000], ids=["subnormal scales", "usual", "large"])
@pytest.mark.parametrize("weight_type", WEIGHT_TYPES, ids=lambda weight_type: weight_type.name)
def test_random_blocks_decode_exactly(candor, weight_type, deviation):
    stored = random_weights(np.random.default_rng(0), weight_type, (37, 1024), deviation)
    np.testing.assert_array_equal(decoded_by_candor(candor, stored, weight_type), gguf.dequantize(stored, weight_type))


@pytest.mark.parametrize(("name", "count"), [("MXFP4", 253), ("NVFP4", 256)])
def test_every_scale_of_one_byte_decodes_exactly(candor, name, count):
    """MXFP4's three largest make weights that no float holds."""
    weight_type = gguf.GGMLQuantizationType[name]
    stored = random_weights(np.random.default_rng(0), weight_type, (count, 64), 1)
    stored[:, 0] = np.arange(count)
    np.testing.assert_array_equal(decoded_by_candor(candor, stored, weight_type), gguf.dequantize(stored, weight_type))


def test_every_finite_f16_decodes_exactly(candor):
    values = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)].reshape(2, -1)
    assert decoded_by_candor(candor, values, None).tobytes() == values.astype(np.float32).tobytes()
