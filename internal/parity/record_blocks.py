"""Records random blocks of the formats that GGUF lacks, and what MLX and ml_dtypes make of them.

    python record_blocks.py        needs mlx, ml_dtypes and numpy

A family's file has 128 weights of each of its formats, in the order of the declaration.
"""

from itertools import product
from pathlib import Path

import ml_dtypes
import mlx.core as mx
import numpy as np

BLOCKS = Path(__file__).resolve().parent / "testdata" / "blocks"
WEIGHTS = 128
random = np.random.default_rng(0)

Record = tuple[list[np.ndarray], np.ndarray]  # the parts of each block, a row for each; and the weights


def uniform(low: int, high: int, *shape: int) -> np.ndarray:
    return random.integers(low, high, shape, dtype=np.uint8)


def words(codes: np.ndarray) -> mx.array:
    return mx.array(codes.reshape(1, -1).view(np.uint32))


def affine(bits: int, group: int, half: type) -> Record:
    codes = uniform(0, 256, WEIGHTS // group, group * bits // 8)
    scales, biases = random.normal(size=(2, len(codes), 1)).astype(half)
    floats = (mx.array(x.astype(np.float32).T) for x in (scales, biases))
    return [codes, scales, biases], np.array(mx.dequantize(words(codes), *floats, group_size=group, bits=bits))


def fp8(group: int, scale: type) -> Record:
    codes = uniform(0, 0x7F, WEIGHTS // group, group) | uniform(0, 2, WEIGHTS // group, group) << 7  # 0x7F is NaN
    scales = np.exp(5 * random.normal(size=(len(codes), 1))).astype(scale)
    return [codes, scales], codes.view(ml_dtypes.float8_e4m3fn).astype(np.float32) * scales.astype(np.float32)


def fp4(mode: str, block: int, group: int, scales: np.ndarray) -> Record:
    nibbles = uniform(0, 16, len(scales) * group // 2, 2)
    nibbles[nibbles == 8] = 0  # an integer code has no negative zero
    codes = (nibbles[:, 0] | nibbles[:, 1] << 4).reshape(-1, block // 2)
    values = mx.dequantize(words(codes), mx.array(scales[None]), group_size=group, bits=4, mode=mode, dtype=mx.float32)
    return [codes, scales.reshape(len(codes), -1)], np.array(values)


def write(name: str, *records: Record) -> None:
    blocks = (np.hstack([part.view(np.uint8) for part in parts]) for parts, _ in records)
    (BLOCKS / f"{name}.bin").write_bytes(b"".join(each.tobytes() for each in blocks))
    (BLOCKS / f"{name}.f32").write_bytes(b"".join(values.astype("<f4").tobytes() for _, values in records))


write("mlx", *(affine(*c) for c in product((2, 3, 4, 5, 6, 8), (32, 64, 128), (np.float16, ml_dtypes.bfloat16))))
write("fp8", *(fp8(*c) for c in product((32, 64, 128), (np.float32, ml_dtypes.float8_e8m0fnu))))
write("mxfp4_hf", fp4("mxfp4", 32, 32, uniform(100, 150, 8)))
write("nvfp4_hf", fp4("nvfp4", 64, 16, uniform(1, 0x7F, 32)))
