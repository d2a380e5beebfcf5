"""laconic's codecs, for NumPy."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from laconic import _bridge


def encode(
    x: ArrayLike,
    bits: float,
    codec: str = "auto",
    *,
    seed: int = 0,
    unbiased: bool = False,
    rotate: bool = False,
) -> bytes:
    """Compress an array to a message of at most `bits` bits a value, from 0.1 to 16.

    The message is the one that `laconic codec` writes. It holds the values in row order, but not
    the array's shape.

    Parameters
    ----------
    codec : the codec's name. `laconic codec --help` lists them.
    seed : chooses the rotation and the random rounding. Each message of a series needs its own.
    unbiased : makes the decoded array's mean over seeds equal to x, at the price of a larger error.
    rotate : rotates x at random first, whatever the codec.
    """
    values = np.asarray(x)
    if values.dtype.kind not in "fiub":
        raise ValueError(f"only real numbers can be encoded, and x holds {values.dtype}")
    if not np.isfinite(bits):
        raise ValueError(f"bits must be finite, but is {bits}")
    if not 0 <= seed < 1 << 64:
        raise ValueError(f"seed must be from 0 to 2**64 - 1, but is {seed}")
    single = values.dtype.type == np.float32
    vector = np.ascontiguousarray(values, np.float32 if single else np.float64)
    options = {"codec": str(codec), "bits": float(bits), "key": int(seed)}
    options |= {"unbiased": bool(unbiased), "rotate": bool(rotate)}
    with _bridge.borrow() as bridge:
        ((_, (message,)),) = bridge.ask({"encode": {"options": options, "single": single}}, vector)
    return bytes(message)


def decode(
    message: bytes, dtype: DTypeLike = np.float64, *, max_values: int = 1 << 27
) -> NDArray[Any]:
    """Return the values in a message from `encode`, as a flat array of float64 or float32.

    A message that is damaged, or that holds more than `max_values` values, raises ValueError.
    """
    if np.dtype(dtype) not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, not {np.dtype(dtype)}")
    request = {"limit": min(int(max_values), 1 << 62), "single": np.dtype(dtype) == np.float32}
    with _bridge.borrow() as bridge:
        ((_, (values,)),) = bridge.ask({"decode": request}, bytes(memoryview(message)))
    return np.frombuffer(values, dtype)
