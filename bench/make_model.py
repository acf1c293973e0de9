"""Writes a GGUF file with random weights in the shape of a real model. It talks nonsense at the real model's speed."""

import argparse
import math
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from gguf import GGML_QUANT_VERSION, GGUFWriter, LlamaFileType, quant_shape_to_byte_shape
from numpy.typing import NDArray

from bench.random_weights import random_weights
from bench.shapes import SHAPES, Shape, Tensor, tensors
from bench.vocabulary import add_byte_pair_vocabulary, add_sentencepiece_vocabulary

WEIGHTS_AT_A_TIME = 1 << 21


def add_metadata(writer: GGUFWriter, name: str, model: Shape) -> None:
    writer.add_name(f"{name} (random weights)")
    writer.add_file_type(LlamaFileType[f"MOSTLY_{model.quantization}"])
    writer.add_quantization_version(GGML_QUANT_VERSION)
    writer.add_block_count(model.layers)
    writer.add_context_length(model.context)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.ffn_width)
    writer.add_head_count(model.heads)
    writer.add_head_count_kv(model.kv_heads)
    writer.add_key_length(model.head_size)
    writer.add_value_length(model.head_size)
    writer.add_rope_freq_base(model.rope_base)
    writer.add_layer_norm_rms_eps(1e-6)
    if net := model.delta_net:
        writer.add_rope_dimension_count(model.head_size // 4)
        writer.add_rope_dimension_sections([11, 11, 10, 0])
        writer.add_full_attention_interval(net.attention_interval)
        writer.add_ssm_conv_kernel(net.convolution_taps)
        writer.add_ssm_state_size(net.head_size)
        writer.add_ssm_group_count(net.key_heads)
        writer.add_ssm_time_step_rank(net.value_heads)
        writer.add_ssm_inner_size(net.value_heads * net.head_size)
    if model.experts:
        writer.add_expert_count(model.experts.count)
        writer.add_expert_used_count(model.experts.chosen)
        writer.add_expert_feed_forward_length(model.ffn_width)
    if model.window:
        writer.add_sliding_window(model.window)
    if model.architecture == "llama":
        add_sentencepiece_vocabulary(writer, model.vocabulary)
    else:
        pre_tokenizer = "gpt-4o" if model.architecture == "gpt-oss" else model.architecture
        add_byte_pair_vocabulary(writer, model.vocabulary, pre_tokenizer)


def contents(rng: np.random.Generator, tensor: Tensor) -> Iterator[NDArray[np.generic]]:
    """Every matrix keeps the size of its input, so no activation overflows or turns denormal, which would be slow."""
    if len(tensor.shape) > 1:
        rows, columns = math.prod(tensor.shape[:-1]), tensor.shape[-1]
        step = max(1, WEIGHTS_AT_A_TIME // columns)
        for row in range(0, rows, step):
            yield random_weights(rng, tensor.weight_type, (min(step, rows - row), columns), columns**-0.5)
    elif tensor.name.endswith("ssm_a"):  # The logarithm of the state's decay at each token.
        yield rng.uniform(-0.2, -0.01, tensor.shape).astype(np.float32)
    else:
        yield rng.normal(1 if tensor.name.endswith("norm.weight") else 0, 0.1, tensor.shape).astype(np.float32)


def write_model(path: Path, name: str, model: Shape, seed: int = 0) -> None:
    partial = path.with_name(f"{path.name}.partial")
    writer = GGUFWriter(partial, model.architecture)
    add_metadata(writer, name, model)
    for tensor in tensors(model):
        stored_shape = quant_shape_to_byte_shape(tensor.shape, tensor.weight_type)
        writer.add_tensor_info(
            tensor.name, stored_shape, np.dtype(np.uint8), math.prod(stored_shape), tensor.weight_type
        )
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        writer.close()
        # The writer takes only whole tensors, and the largest is half a gigabyte.
        rng = np.random.default_rng(seed)
        with partial.open("ab") as file:
            for tensor in tensors(model):
                writer.write_padding(file, file.tell())
                file.writelines(part.data for part in contents(rng, tensor))
            writer.write_padding(file, file.tell())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.make_model", description=__doc__)
    parser.add_argument("shape", choices=SHAPES, type=str.lower)
    parser.add_argument("output", type=Path, nargs="?", help="a file or a folder (default: SHAPE.gguf)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    path = arguments.output or Path()
    if path.is_dir():
        path /= f"{arguments.shape}.gguf"
    try:
        write_model(path, arguments.shape, SHAPES[arguments.shape], arguments.seed)
    except OSError as error:
        sys.exit(f"error: cannot write {path}: {error.strerror}")
    print(path)


if __name__ == "__main__":
    main()
