"""Sort keys, which pack a series' feature value and its row into one int64.

The high 32 bits hold the float32 value, in a form that sorts as an integer. The low 32 bits hold
the row. Sorting the keys therefore sorts the rows by value, with one array to move.
"""

import numpy as np

from fusiongaf.forest.compiling import Array, jit
from fusiongaf.forest.numerics import fill

ROW_BITS = 32
"""`key >> ROW_BITS` is equal for two keys only if their values are equal."""
N_BUCKETS = 256
"""The radix sort takes a byte at a time."""

_ROW_MASK = 0xFFFFFFFF
_MAGNITUDE_MASK = 0x7FFFFFFF
_TOP_BYTE_SHIFT = 56
_BYTE_SIGN_BIT = 128
_BYTE_MASK = 255
_INSERTION_SORT_LIMIT = 48


@jit
def make_key(value: float, row: int) -> int:
    bits = np.int64(np.float32(value).view(np.int32))
    # A float is a sign and a magnitude. In two's complement, its bits sort as it does.
    ordered = -(bits & _MAGNITUDE_MASK) if bits < 0 else bits
    return int(ordered) << ROW_BITS | row


@jit
def key_row(key: int) -> int:
    return key & _ROW_MASK


@jit
def key_value(key: int) -> float:
    magnitude = np.float64(np.int32(abs(key >> ROW_BITS)).view(np.float32))
    return -magnitude if key < 0 else magnitude


@jit
def sort_keys(keys: Array, buffer: Array, buckets: Array) -> None:
    """Sort by value, in place: by insertion if there are few keys, and else by a radix sort."""
    if len(keys) <= _INSERTION_SORT_LIMIT:
        for i in range(1, len(keys)):
            key = keys[i]
            position = i
            while position > 0 and keys[position - 1] > key:
                keys[position] = keys[position - 1]
                position -= 1
            keys[position] = key
        return

    # There are four passes, so the last one writes into `keys`.
    source = keys
    target = buffer
    for shift in range(ROW_BITS, 64, 8):
        # Flipping the sign bit puts negative values first.
        flip = _BYTE_SIGN_BIT if shift == _TOP_BYTE_SHIFT else 0
        fill(buckets[:N_BUCKETS], 0)
        for i in range(len(keys)):
            buckets[(source[i] >> shift ^ flip) & _BYTE_MASK] += 1

        position = 0
        for byte in range(N_BUCKETS):
            count = buckets[byte]
            buckets[byte] = position
            position += count

        for i in range(len(keys)):
            byte = (source[i] >> shift ^ flip) & _BYTE_MASK
            # An unsigned index spares numba its check for negative ones.
            target[np.uint64(buckets[byte])] = source[i]
            buckets[byte] += 1
        source, target = target, source


@jit
def partition_keys(keys: Array, child_of_row: Array, buffer: Array) -> None:
    """A stable partition: the keys of child 0 come first, and then those of child 1."""
    n_left = np.uint64(0)
    n_right = np.uint64(0)
    for i in range(len(keys)):
        key = keys[i]
        child = np.uint64(child_of_row[key_row(key)])
        # Writing to both sides and advancing only one leaves no branch to mispredict.
        keys[n_left] = key
        buffer[n_right] = key
        n_left = n_left + np.uint64(1) - child
        n_right = n_right + child
    right = keys[n_left:]
    for i in range(len(right)):
        right[i] = buffer[i]
