"""Small statistics that allocate nothing. numba's own take far longer to compile."""

import math

import numpy as np

from fusiongaf.forest.compiling import jit


@jit
def fill(out: np.ndarray, value: float) -> np.ndarray:
    for i in range(len(out)):
        out[i] = value
    return out


@jit
def total(x: np.ndarray) -> float:
    result = 0.0
    for i in range(len(x)):
        result += x[i]
    return result


@jit
def dot(x: np.ndarray, y: np.ndarray) -> float:
    """Over the length of `y`."""
    result = 0.0
    for i in range(len(y)):
        result += x[i] * y[i]
    return result


@jit
def centre(x: np.ndarray) -> float:
    """Take the mean off `x`, and return it."""
    mean = total(x) / len(x)
    for i in range(len(x)):
        x[i] -= mean
    return mean


@jit
def extremes(x: np.ndarray) -> tuple[float, float]:
    low = high = x[0]
    for i in range(len(x)):
        low = x[i] if x[i] < low else low
        high = x[i] if x[i] > high else high
    return low, high


@jit
def differences(x: np.ndarray, out: np.ndarray) -> np.ndarray:
    for i in range(len(out)):
        out[i] = x[i + 1] - x[i]
    return out


@jit
def slope(x: np.ndarray) -> float:
    """Of the least-squares line through (i, x[i])."""
    n, moment = len(x), 0.0
    for i in range(n):
        moment += (np.int32(i) - (n - 1) / 2) * x[i]  # Processors convert int32 to float by the vector.
    return moment * 12 / (n * (n * n - 1.0))


@jit
def quantile(x: np.ndarray, rank: float) -> float:
    """The value at a fractional position in sorted order. It reorders `x`."""
    rank = min(max(rank, 0.0), len(x) - 1.0)
    target, low, high = int(rank), 0, len(x)
    while low <= target and high - low > 1:
        a, b, c = x[low], x[(low + high) // 2], x[high - 1]
        pivot = max(min(a, b), min(max(a, b), c))
        smaller = low + _move_below(x[low:high], pivot)
        if target < smaller:
            high = smaller
        elif smaller > low:
            low = smaller
        else:  # The pivot is the least value: step over all that equal it.
            low += _move_below(x[low:high], np.nextafter(pivot, math.inf))
    return x[target] + (rank - target) * (extremes(x[target + 1 :])[0] - x[target]) if rank > target else x[target]


@jit
def _move_below(x: np.ndarray, pivot: float) -> int:
    """Bring the values under `pivot` to the front and count them, with no branch to mispredict."""
    count = 0
    for i in range(len(x)):
        value = x[i]
        x[i] = x[count]
        x[count] = value
        count += value < pivot
    return count


@jit
def power_spectrum(x: np.ndarray, power: np.ndarray, spare: np.ndarray) -> int:
    """Write the one-sided power of `x`, padded by zeros to a power of two, and return the number of frequencies."""
    half = 1
    while 2 * half < len(x):
        half *= 2
    # Even and odd samples travel as one complex series of half the length, in bit-reversed order.
    z, place = spare.view(np.complex128), 0
    for i in range(half):
        z[place] = complex(x[2 * i] if 2 * i < len(x) else 0.0, x[2 * i + 1] if 2 * i + 1 < len(x) else 0.0)
        bit = half >> 1
        while place & bit:
            place ^= bit
            bit >>= 1
        place |= bit
    span, turn = 1, -1 + 0j
    while span < half:
        twiddle = 1 + 0j
        for k in range(span):
            for i in range(k, half, 2 * span):
                first, second = z[i], z[i + span] * twiddle
                z[i], z[i + span] = first + second, first - second
            twiddle *= turn
        cosine = math.sqrt((1 + turn.real) / 2)
        span, turn = 2 * span, complex(cosine, turn.imag / (2 * cosine) if span > 1 else -1.0)
    twiddle = 1 + 0j
    for k in range(half + 1):
        ahead, behind = z[k & (half - 1)], z[-k & (half - 1)].conjugate()
        value = ahead + behind - 1j * twiddle * (ahead - behind)
        power[k] = (value.real * value.real + value.imag * value.imag) / (2 if 0 < k < half else 4)
        twiddle *= turn
    return half + 1
