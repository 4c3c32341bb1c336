"""The `convolutions` block as a compiled loop, which never stores a response."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import torch
from torch import Tensor

from fusiongaf.features.convolutions import PEAKS, TAPS, Convolutions
from fusiongaf.features.part import Batch

_PEAKS = np.array(PEAKS)

# The counting loop runs over whole multiples of this many samples, so that it has no scalar tail.
_STRIDE = 32

# Below this many samples in a batch, starting threads costs more than they save.
_LEAST_FOR_THREADS = 4096


def shares_on_cpu(part: Convolutions, batch: Batch) -> Tensor:
    """What `part.shares_in_torch` gives, on as many threads as torch uses."""
    mixes = part.mixes.numpy()
    kernel_of_entry, channels = np.nonzero(mixes.reshape(-1, mixes.shape[2]))
    first_entries = np.searchsorted(kernel_of_entry, np.arange(mixes[..., 0].size + 1))
    channels = np.ascontiguousarray(channels)
    dilations = np.array(part.dilations)
    biases = part.biases.numpy()

    def fill(x: Tensor, out: Tensor) -> None:
        series = x.detach().contiguous().numpy()
        _fill_shares(series, dilations, channels, first_entries, biases, out.numpy())

    threads = torch.get_num_threads()
    if sum(x.numel() for x in batch) < _LEAST_FOR_THREADS:
        threads = 1
    pieces = [rows for x in batch for rows in x.chunk(threads)]
    counts = [len(rows) for rows in pieces]
    shares = batch[0].new_empty(sum(counts), *biases.shape)
    if threads == 1:
        for rows, out in zip(pieces, shares.split(counts), strict=True):
            fill(rows, out)
    else:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(fill, pieces, shares.split(counts)))
    return shares.flatten(1)


# Indices are unsigned in these loops. numba checks a signed one for being negative, and that check
# keeps the compiler from using vector instructions.
_index = np.uint64


@numba.njit(inline="always")
def _mix(series: np.ndarray, channels: np.ndarray, margin: int, tripled: np.ndarray) -> None:
    """Write three times the sum of some channels into `tripled`, after its margin of zeros."""
    start = _index(margin)
    length = _index(series.shape[1])
    first = channels[0]
    for time in range(length):
        tripled[start + time] = np.float32(3) * series[first, time]
    for entry in range(1, len(channels)):
        channel = channels[entry]
        for time in range(length):
            tripled[start + time] += np.float32(3) * series[channel, time]


@numba.njit(inline="always")
def _sum_taps(tripled: np.ndarray, first: int, dilation: int, length: int, out: np.ndarray) -> None:
    """The sum of the series under all nine taps."""
    start = _index(first)
    step = _index(dilation)
    for time in range(_index(length)):
        total = np.float32(0)
        for tap in range(TAPS):
            total += tripled[start + _index(tap) * step + time]
        out[time] = total * np.float32(1 / 3)


@numba.njit(nogil=True, cache=True, error_model="numpy")
def _fill_shares(
    x: np.ndarray,
    dilations: np.ndarray,
    channels: np.ndarray,
    first_entries: np.ndarray,
    biases: np.ndarray,
    shares: np.ndarray,
) -> None:
    """A response is three times the sum under the kernel's peaks, less the sum under all taps."""
    n_series, n_channels, length = x.shape
    margin = dilations.max() * (TAPS // 2)
    tripled = np.zeros(length + 2 * margin + _STRIDE, np.float32)
    totals = np.zeros(length + _STRIDE, np.float32)
    for row in range(n_series):
        series = x[row]
        for index in range(len(dilations)):
            dilation = dilations[index]
            reach = dilation * (TAPS // 2)
            for kernel in range(len(_PEAKS)):
                if n_channels > 1 or kernel == 0:
                    entry = index * len(_PEAKS) + kernel
                    mixed = channels[first_entries[entry] : first_entries[entry + 1]]
                    _mix(series, mixed, margin, tripled)
                    _sum_taps(tripled, margin - reach, dilation, length, totals)

                is_padded = (kernel + index) % 2 == 0 or length <= 2 * reach
                skipped = 0 if is_padded else reach
                count = np.int32(length - 2 * skipped)
                origin = margin - reach + skipped
                peak_0 = _index(origin + _PEAKS[kernel, 0] * dilation)
                peak_1 = _index(origin + _PEAKS[kernel, 1] * dilation)
                peak_2 = _index(origin + _PEAKS[kernel, 2] * dilation)
                start = _index(skipped)

                # Four named biases and counters stay in registers, where an array would not.
                bias_0 = biases[index, kernel, 0]
                bias_1 = biases[index, kernel, 1]
                bias_2 = biases[index, kernel, 2]
                bias_3 = biases[index, kernel, 3]
                above_0 = above_1 = above_2 = above_3 = np.int32(0)
                for time in range(_index((count + _STRIDE - 1) // _STRIDE * _STRIDE)):
                    peaks = tripled[peak_0 + time] + tripled[peak_1 + time] + tripled[peak_2 + time]
                    response = peaks - totals[start + time]
                    is_counted = np.int32(time) < count
                    above_0 = np.int32(above_0 + (is_counted & (response > bias_0)))
                    above_1 = np.int32(above_1 + (is_counted & (response > bias_1)))
                    above_2 = np.int32(above_2 + (is_counted & (response > bias_2)))
                    above_3 = np.int32(above_3 + (is_counted & (response > bias_3)))
                shares[row, index, kernel, 0] = np.float32(above_0) / np.float32(count)
                shares[row, index, kernel, 1] = np.float32(above_1) / np.float32(count)
                shares[row, index, kernel, 2] = np.float32(above_2) / np.float32(count)
                shares[row, index, kernel, 3] = np.float32(above_3) / np.float32(count)
