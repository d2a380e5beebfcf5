"""The fast codec at 4 bits in numpy: two rounds of signs and a Hadamard transform, then Lloyd-Max.

The transform is a Kronecker product of small matrices, so that BLAS does the work.
Prints its best times and its error as JSON.
"""

import json
import timeit
from functools import reduce

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]

N = 1 << 20
SIDE = 32
FACTOR = (reduce(np.kron, [np.array([[1, 1], [1, -1]])] * 5) / np.sqrt(SIDE)).astype(np.float32)
POSITIVE = np.array([0.1284, 0.3880, 0.6568, 0.9423, 1.2562, 1.6180, 2.0690, 2.7326], np.float32)
BOUNDS = (POSITIVE[1:] + POSITIVE[:-1]) / 2
LEVELS = np.stack([POSITIVE, -POSITIVE], axis=1).ravel()
# The two levels of each byte, as one word.
PAIRS = np.stack([np.tile(LEVELS, 16), np.repeat(LEVELS, 16)], axis=1).view(np.uint64).ravel()


def hadamard(x: Floats) -> Floats:
    x = x.reshape(-1, SIDE) @ FACTOR
    for inner in (SIDE, SIDE**2, SIDE**3):
        x = FACTOR @ x.reshape(-1, SIDE, inner)
    return x.ravel()


def flip(x: Floats, key: int) -> Floats:
    bits = np.unpackbits(np.random.PCG64(key).random_raw(N // 64).view(np.uint8)).view(np.int8)
    return np.multiply(x, 1 - 2 * bits, dtype=np.float32)


def levels(packed: Bytes) -> Floats:
    return PAIRS.take(packed).view(np.float32)


def encode(x: Floats) -> tuple[Bytes, float]:
    y = hadamard(flip(hadamard(flip(x, 0)), 1))
    size, index = np.abs(y), np.zeros(N, np.uint8)
    for bound in BOUNDS * np.sqrt(y @ y / N):
        index += (size > bound).view(np.uint8)
    pairs = (index + index + np.signbit(y).view(np.uint8)).view(np.uint16)
    packed = (pairs | pairs >> 4).astype(np.uint8)
    v = levels(packed)
    return packed, float(y @ v / (v @ v))


def decode(packed: Bytes, gain: float) -> Floats:
    return flip(hadamard(flip(hadamard(levels(packed)), 1)), 0) * np.float32(gain)


def main() -> None:
    x = np.random.default_rng(1).standard_normal(N, dtype=np.float32)
    message = encode(x)
    error = x - decode(*message)
    result = {
        "Encode": min(timeit.repeat(lambda: encode(x), number=1, repeat=15)),
        "Decode": min(timeit.repeat(lambda: decode(*message), number=1, repeat=15)),
        "NMSE": float(error @ error / (x @ x)),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
