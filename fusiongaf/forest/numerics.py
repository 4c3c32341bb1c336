"""Small numerical routines that allocate nothing. numba's own take far longer to compile."""

import math

import numpy as np

from fusiongaf.forest.compiling import Array, jit


@jit
def random_below(rng_state: Array, stop: int) -> int:
    """A random integer from 0 to `stop` − 1, by SplitMix64. The state is one uint64."""
    rng_state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (rng_state[0] ^ (rng_state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    uniform = np.int64(bits >> np.uint64(1)) / 2.0**63
    # `uniform` can round up to 1.
    return int(uniform * stop) % stop


@jit
def fill(out: Array, value: float) -> Array:
    for i in range(len(out)):
        out[i] = value
    return out


@jit
def total(x: Array) -> float:
    result = 0.0
    for i in range(len(x)):
        result += x[i]
    return result


@jit
def dot(x: Array, y: Array) -> float:
    """The dot product over the length of `y`. `x` may be longer."""
    result = 0.0
    for i in range(len(y)):
        result += x[i] * y[i]
    return result


@jit
def subtract_mean(x: Array) -> float:
    """Centre `x` in place, and return the mean that it had."""
    mean = total(x) / len(x)
    for i in range(len(x)):
        x[i] -= mean
    return mean


@jit
def minmax(x: Array) -> tuple[float, float]:
    low = x[0]
    high = x[0]
    for i in range(len(x)):
        low = x[i] if x[i] < low else low
        high = x[i] if x[i] > high else high
    return low, high


@jit
def diff(x: Array, out: Array) -> Array:
    """Write the first differences of `x` into `out`, and return it."""
    for i in range(len(out)):
        out[i] = x[i + 1] - x[i]
    return out


@jit
def slope(x: Array) -> float:
    """The slope of the least-squares line through the points (i, x[i])."""
    n = len(x)
    moment = 0.0
    for i in range(n):
        # Processors have a vector instruction that converts int32 to float.
        moment += (np.int32(i) - (n - 1) / 2) * x[i]
    return moment * 12 / (n * (n * n - 1.0))


@jit
def value_at_rank(x: Array, rank: float) -> float:
    """The value at a fractional position in sorted order, by quickselect. It reorders `x`."""
    rank = min(max(rank, 0.0), len(x) - 1.0)
    target = int(rank)
    start = 0
    stop = len(x)
    while start <= target and stop - start > 1:
        first = x[start]
        middle = x[(start + stop) // 2]
        last = x[stop - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))  # the median of the three
        boundary = start + _partition(x[start:stop], pivot)
        if target < boundary:
            stop = boundary
        elif boundary > start:
            start = boundary
        else:
            # The pivot is the smallest value, so step over all that equal it.
            start += _partition(x[start:stop], np.nextafter(pivot, math.inf))
    if rank > target:
        next_value = minmax(x[target + 1 :])[0]
        return x[target] + (rank - target) * (next_value - x[target])
    return x[target]


@jit
def _partition(x: Array, pivot: float) -> int:
    """Move the values below `pivot` to the front and count them, with no branch to mispredict."""
    count = 0
    for i in range(len(x)):
        value = x[i]
        x[i] = x[count]
        x[count] = value
        count += value < pivot
    return count


@jit
def power_spectrum(x: Array, power: Array, buffer: Array) -> int:
    """Write the one-sided power spectrum of `x`, and return the number of frequencies.

    `x` is padded with zeros to a power of two. The transform is a radix-2 FFT of real input.
    """
    half = 1
    while 2 * half < len(x):
        half *= 2

    # Pack the even and odd samples as one complex series of half the length, in bit-reversed order.
    packed = buffer.view(np.complex128)
    position = 0
    for i in range(half):
        real = x[2 * i] if 2 * i < len(x) else 0.0
        imaginary = x[2 * i + 1] if 2 * i + 1 < len(x) else 0.0
        packed[position] = complex(real, imaginary)
        bit = half >> 1
        while position & bit:
            position ^= bit
            bit >>= 1
        position |= bit

    # Cooley-Tukey butterflies. `root` is exp(−iπ / span), from the half-angle formulas.
    span = 1
    root = -1 + 0j
    while span < half:
        twiddle = 1 + 0j
        for k in range(span):
            for i in range(k, half, 2 * span):
                even = packed[i]
                odd = packed[i + span] * twiddle
                packed[i] = even + odd
                packed[i + span] = even - odd
            twiddle *= root
        cosine = math.sqrt((1 + root.real) / 2)
        sine = root.imag / (2 * cosine) if span > 1 else -1.0
        root = complex(cosine, sine)
        span *= 2

    # Unpack the spectrum of the real series. `doubled` is twice its Fourier coefficient.
    twiddle = 1 + 0j
    for k in range(half + 1):
        forward = packed[k & (half - 1)]
        mirrored = packed[-k & (half - 1)].conjugate()
        doubled = forward + mirrored - 1j * twiddle * (forward - mirrored)
        # Every frequency but the first and the last also stands for its negative.
        divisor = 2 if 0 < k < half else 4
        power[k] = (doubled.real * doubled.real + doubled.imag * doubled.imag) / divisor
        twiddle *= root
    return half + 1
