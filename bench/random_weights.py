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
    GGMLQuantizationType.Q2_K: Scales(13.9, centring=1.5, offset_bytes=80),
    GGMLQuantizationType.Q3_K: Scales(43.3, offset_bytes=108),
    GGMLQuantizationType.IQ4_NL: Scales(67.4),
    GGMLQuantizationType.IQ4_XS: Scales(1248.0),
    GGMLQuantizationType.IQ3_S: Scales(139.5),
    GGMLQuantizationType.IQ3_XXS: Scales(142.4),
    GGMLQuantizationType.IQ2_S: Scales(56.4),
    GGMLQuantizationType.IQ2_XS: Scales(56.0),
    GGMLQuantizationType.IQ2_XXS: Scales(53.4),
    GGMLQuantizationType.IQ1_S: Scales(7.19),
    GGMLQuantizationType.IQ1_M: Scales(7.19, offset_bytes=48),
}
# These begin with scales of one byte: how many, and the value of each byte, in ascending order.
BYTE_SCALES = {
    GGMLQuantizationType.MXFP4: (1, 2.0 ** (np.arange(255) - 128)),
    GGMLQuantizationType.NVFP4: (4, 128 * (np.arange(127, dtype=np.uint16) << 7).view(np.float16).astype(float)),
}
FP4_UNIT_DEVIATION = 5.85
WEIGHT_TYPES = (*FLOAT_TYPES, *SCALES, *BYTE_SCALES)


def round_to_indices(wanted: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.uint8]:
    """Rounds some up and some down, so that the mean square stays as it was however coarse `values` are."""
    evenly_spread = np.arange(len(wanted)) * 0.618034 % 1
    return (np.interp(wanted**2, values**2, np.arange(len(values))) + evenly_spread).astype(np.uint8)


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
    blocks = stored.reshape(-1, GGML_QUANT_SIZES[weight_type][1])

    # The random bits where a scale goes choose it among these.
    deviations = np.linspace(0.7, 1.3, 256) * deviation
    if weight_type in BYTE_SCALES:
        count, scales = BYTE_SCALES[weight_type]
        blocks[:, :count] = round_to_indices(deviations / FP4_UNIT_DEVIATION, scales)[blocks[:, :count]]
    else:
        set_f16_scales(blocks.view(np.uint16), weight_type, deviations)
    return stored.reshape(stored_shape)


def set_f16_scales(
    blocks: NDArray[np.uint16], weight_type: GGMLQuantizationType, deviations: NDArray[np.float64]
) -> None:
    layout = SCALES[weight_type]
    column = layout.offset_bytes // 2
    scales = deviations / layout.unit_deviation
    choice = blocks[:, column].astype(np.uint8)
    if layout.centring is None:
        scales[::2] *= -1  # As in real files; it also cancels the bias of a range such as -8 to 7.
    else:
        blocks[:, column + 1] = (scales * layout.centring).astype(np.float16).view(np.uint16)[choice]
    chosen = scales.astype(np.float16).view(np.uint16)[choice]
    if weight_type == GGMLQuantizationType.IQ1_M:  # Its scale is the top nibbles of four numbers.
        for part in range(4):
            blocks[:, column + part] = blocks[:, column + part] & 0x0FFF | chosen >> 4 * part << 12
    else:
        blocks[:, column] = chosen
