"""Random weights in every type, made as random bits with sane scales.

That is far quicker than quantizing, and reaches bit patterns that a quantizer would rarely choose.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from gguf import GGML_QUANT_SIZES, GGMLQuantizationType, quant_shape_to_byte_shape, quantize
from numpy.typing import NDArray


@dataclass(frozen=True)
class Scales:
    """Where a block keeps its f16 factors; src/quant/blocks.h has the layouts."""

    # The standard deviation of a block of random bits whose scale is 1.
    unit_deviation: float
    # The factor after the scale, as the multiple of the scale that centres the weights on zero.
    centring: float | None = None
    offset_bytes: int = 0


FLOAT_TYPES = (GGMLQuantizationType.F32, GGMLQuantizationType.F16, GGMLQuantizationType.BF16)
SCALES = {
    GGMLQuantizationType.Q4_0: Scales(4.64),
    GGMLQuantizationType.Q4_1: Scales(4.61, centring=-7.5),
    GGMLQuantizationType.Q5_0: Scales(9.25),
    GGMLQuantizationType.Q5_1: Scales(9.23, centring=-15.5),
    GGMLQuantizationType.Q8_0: Scales(73.9),
    GGMLQuantizationType.Q4_K: Scales(258.3, centring=7.5),
    GGMLQuantizationType.Q5_K: Scales(526.9, centring=15.5),
    GGMLQuantizationType.Q6_K: Scales(1366.0, offset_bytes=208),
}
WEIGHT_TYPES = (*FLOAT_TYPES, *SCALES)


def random_weights(
    rng: np.random.Generator, weight_type: GGMLQuantizationType, shape: Sequence[int], deviation: float
) -> NDArray[np.uint8]:
    """Weights of `shape`, (rows, columns), around zero, as stored: (rows, bytes in a row).

    `GGUFWriter.add_tensor(name, result, raw_dtype=weight_type)` and `gguf.dequantize(result, weight_type)` take them.
    """
    if weight_type in FLOAT_TYPES:
        values = rng.standard_normal(shape, dtype=np.float32) * np.float32(deviation)
        return quantize(values, weight_type).view(np.uint8)

    stored_shape = quant_shape_to_byte_shape(shape, weight_type)
    stored_bytes = int(np.prod(stored_shape))
    words = rng.bit_generator.random_raw(stored_bytes // 8 + 1)
    stored: NDArray[np.uint8] = words.view(np.uint8)[:stored_bytes]
    blocks = stored.view(np.float16).reshape(-1, GGML_QUANT_SIZES[weight_type][1] // 2)

    layout = SCALES[weight_type]
    column = layout.offset_bytes // 2
    scales = np.linspace(0.7, 1.3, 256) * deviation / layout.unit_deviation
    # The random bits where the scale goes choose it.
    choice = blocks[:, column].view(np.uint16).astype(np.uint8)
    if layout.centring is None:
        scales[::2] *= -1  # As in real files; it also cancels the bias of a range such as -8 to 7.
    else:
        blocks[:, column + 1] = (scales * layout.centring).astype(np.float16)[choice]
    blocks[:, column] = scales.astype(np.float16)[choice]
    return stored.reshape(stored_shape)
