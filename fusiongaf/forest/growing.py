"""The one tree builder. A kind of forest gives it two kernels: one proposes tests, and one measures them."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numba import boolean, float32, float64, int32, int64, types, uint64

from fusiongaf.forest.compiling import Array, Kernel, array_of, jit, kernel
from fusiongaf.forest.numerics import fill
from fusiongaf.forest.series import Lines
from fusiongaf.forest.trees import LINE, MEASURE, Trees, workspace

PROPOSE = boolean(
    array_of(int32, 2, written=True),
    array_of(int64),
    array_of(int64),
    array_of(int32, 2),
    array_of(uint64, written=True),
)
"""propose(candidates, entries, labels, lengths, state): write a node's tests, or return False to keep the last."""

_ATTEMPTS = 8
"""Draws of candidates, none of which parts a node's series, before it becomes a leaf."""
_ROW = 0xFFFFFFFF
"""An entry is one int64: a measure in its high half, in a form that sorts, and a series' row in its low half."""


@jit
def row_of(entry: int) -> int:
    return entry & _ROW


@jit
def draw(state: Array, count: int) -> int:
    """A random integer below `count`, by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    bits = (state[0] ^ (state[0] >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(bits >> np.uint64(1)) / 2.0**63 * count) % count


@jit
def _entry(value: float, row: int) -> int:
    bits = np.int64(np.float32(value).view(np.int32))
    return int(-(bits & 0x7FFFFFFF) if bits < 0 else bits) << 32 | row


@jit
def _value(entry: int) -> float:
    size = np.float64(np.int32(abs(entry >> 32)).view(np.float32))
    return -size if entry < 0 else size


@jit
def _sort(entries: Array, spare: Array, places: Array) -> None:
    """By measure: a radix sort, or insertion for a few."""
    if len(entries) <= 48:
        for i in range(1, len(entries)):
            entry, place = entries[i], i
            while place > 0 and entries[place - 1] > entry:
                entries[place] = entries[place - 1]
                place -= 1
            entries[place] = entry
        return
    source, target = entries, spare
    for shift in range(32, 64, 8):
        sign, place = 128 if shift == 56 else 0, 0
        fill(places[:256], 0)
        for i in range(len(entries)):
            places[(source[i] >> shift ^ sign) & 255] += 1
        for digit in range(256):
            places[digit], place = place, place + places[digit]
        for i in range(len(entries)):
            digit = (source[i] >> shift ^ sign) & 255
            target[np.uint64(places[digit])] = source[i]
            places[digit] += 1
        source, target = target, source


@jit
def _best_cut(
    entries: Array, labels: Array, weights: Array, counts: Array, left: Array, entropies: Array
) -> tuple[float, float, float]:
    """The threshold with the most information gain: the gain, the width of its gap as a share of all, and itself."""
    whole = under = cost = 0
    for i in range(len(counts)):
        left[i], whole, cost = 0, whole + counts[i], cost - entropies[counts[i]]
    start, least, gap, threshold = cost + entropies[whole], 1 << 62, 0.0, 0.0
    for i in range(len(entries) - 1):
        row = row_of(entries[i])
        label, weight = np.uint64(labels[row]), np.uint64(weights[row])
        before, rest = np.uint64(left[label]), np.uint64(counts[label] - left[label])
        cost += entropies[before] - entropies[before + weight] + entropies[rest] - entropies[rest - weight]
        left[label] += weights[row]
        under += weights[row]
        here = cost + entropies[np.uint64(under)] + entropies[np.uint64(whole - under)]
        if here <= least and entries[i] >> 32 != entries[i + 1] >> 32:
            low, high = _value(entries[i]), _value(entries[i + 1])
            if here < least or high - low > gap:
                least, gap, threshold = here, high - low, (low + high) / 2
    if gap == 0:
        return -1.0, 0.0, 0.0
    return max(start - least, 0) / 2.0**24, gap / (_value(entries[-1]) - _value(entries[0])), threshold


@jit
def _branching(entries: Array, labels: Array, weights: Array, counts: Array, left: Array) -> tuple[float, float, float]:
    """The Gini gain of giving each measure a child of its own, in the form that `_best_cut` returns."""
    if entries[0] >> 32 == entries[-1] >> 32:
        return -1.0, 0.0, 0.0
    gain, whole, squares, size = 0.0, 0, 0, 0
    fill(left, 0)
    for i in range(len(entries)):
        row = row_of(entries[i])
        squares += weights[row] * (2 * left[labels[row]] + weights[row])
        left[labels[row]] += weights[row]
        size += weights[row]
        if i + 1 == len(entries) or entries[i] >> 32 != entries[i + 1] >> 32:
            gain, whole, squares, size = gain + squares / size, whole + size, 0, 0
            fill(left, 0)
    for label in range(len(counts)):
        gain -= counts[label] * counts[label] / whole
    return max(gain, 0.0), 0.0, math.inf


@jit
def _partition(entries: Array, sides: Array, spare: Array) -> None:
    """Bring the first child's entries to the front, and keep each child's in order."""
    first = second = np.uint64(0)
    for i in range(len(entries)):
        entry = entries[i]
        side = np.uint64(sides[row_of(entry)])
        entries[first] = spare[second] = entry
        first, second = first + np.uint64(1) - side, second + side
    rest = entries[first:]
    for i in range(len(rest)):
        rest[i] = spare[i]


@kernel(
    int64(
        *(types.FunctionType(PROPOSE), types.FunctionType(MEASURE), boolean),
        *(array_of(float32, 3), array_of(int32, 2), array_of(float32, 2), array_of(int32)),
        *(array_of(int64), array_of(int64), array_of(int64), array_of(uint64, written=True)),
        *(array_of(int32, 2, written=True), *[array_of(int64, 2, written=True)] * 3),
        *(array_of(float64, 2, written=True), array_of(int32, 2, written=True), array_of(int32, 2, written=True)),
        array_of(float64, 2, written=True),
    )
)
def _grow(
    propose: Any,
    measure: Any,
    branches: bool,
    values: Array,
    lengths: Array,
    bank: Array,
    bank_lengths: Array,
    labels: Array,
    weights: Array,
    entropies: Array,
    state: Array,
    candidates: Array,
    entries: Array,
    scratch: Array,
    tallies: Array,
    work: Array,
    nodes: Array,
    tests: Array,
    cuts: Array,
) -> int:
    """Split nodes until each is pure, and count them.

    `entries` has a row for each candidate, in which a node's series are adjacent and sorted by that measure.
    `nodes` gets each node's first child and its range of entries, and `cuts` its threshold and gain.
    The first row of `scratch` gets each series' leaf.
    """
    sides, spare, places, counts, left = scratch[0], scratch[1], scratch[2], tallies[0], tallies[1]
    nodes[0, 1], nodes[0, 2], node, size = 0, entries.shape[1], -1, 1
    while node + 1 < size:
        node += 1
        start, stop = nodes[node, 1], nodes[node, 2]
        members, present = entries[0][start:stop], 0
        fill(counts, 0)
        for i in range(len(members)):
            row = row_of(members[i])
            present += counts[labels[row]] == 0
            counts[labels[row]] += weights[row]

        best, gain, margin, threshold, fresh = 0, -1.0, 0.0, 0.0, True
        for _ in range(_ATTEMPTS if present > 1 else 0):
            fresh = propose(candidates, members, labels, lengths, state)
            for candidate in range(len(candidates)):
                test, part = candidates[candidate], entries[candidate][start:stop]
                if fresh or node == 0:
                    for i in range(len(part)):
                        row = row_of(members[i])
                        line = values[row, test[LINE]][: lengths[row, test[LINE]]]
                        part[i] = _entry(measure(line, test, bank, bank_lengths, math.inf, work), row)
                    _sort(part, spare, places)
                if branches:
                    new_gain, new_margin, new_threshold = _branching(part, labels, weights, counts, left)
                else:
                    new_gain, new_margin, new_threshold = _best_cut(part, labels, weights, counts, left, entropies)
                if new_gain > gain or (new_gain == gain and new_margin > margin):
                    best, gain, margin, threshold = candidate, new_gain, new_margin, new_threshold
            if gain >= 0 or not fresh:
                break
        if gain < 0:
            nodes[node, 0] = -1
            for i in range(len(members)):
                sides[row_of(members[i])] = node
            continue

        nodes[node, 0], cuts[0, node], cuts[1, node] = size, threshold, gain
        for column in range(tests.shape[1]):
            tests[node, column] = candidates[best, column]
        chosen, i = entries[best][start:stop], 0
        for child in range(present if branches else 2):
            nodes[size, 1] = start + i
            limit = child if branches else math.inf if child else threshold
            while i < len(chosen) and _value(chosen[i]) <= limit:
                members[i] = chosen[i] if fresh else members[i]
                sides[row_of(chosen[i])] = child
                i += 1
            nodes[size, 2] = start + i
            size += 1
        for candidate in range(0 if fresh else len(candidates)):
            _partition(entries[candidate][start:stop], sides, spare)
    return size


@lru_cache(maxsize=1)
def _entropies(count: int) -> Array:
    """c log c in fixed point, so that equal gains are exactly equal, in whatever order they were summed."""
    sizes = np.arange(count + 1)
    return np.rint(sizes * np.log(np.maximum(sizes, 1)) * 2**24).astype(np.int64)


def grow(
    propose: Kernel,
    measure: Kernel,
    candidates: Array,
    lines: Lines,
    labels: Array,
    weights: Array,
    random: np.random.Generator,
    *,
    branches: bool = False,
) -> Trees:
    """One tree on the series that have weight. With `branches`, a node has a child for each class in it."""
    rows, classes = np.flatnonzero(weights), labels.max() + 1
    entries = np.empty((len(candidates), len(rows)), np.int64)
    entries[0] = rows
    scratch, most = np.empty((3, max(len(labels), 256)), np.int64), len(rows) * (classes if branches else 2)
    nodes, cuts = np.empty((most, 3), np.int32), np.zeros((2, most))
    tests = np.zeros((most, candidates.shape[1]), np.int32)
    size = _grow(
        *(propose, measure, branches, lines.values, lines.lengths, *lines.flat()),
        *(labels, weights, _entropies(weights.sum()), random.bit_generator.random_raw(1)),
        *(candidates, entries, scratch, np.empty((2, classes), np.int64), workspace(lines.values.shape[2])),
        *(nodes, tests, cuts),
    )
    children, reached = nodes[:size, 0], scratch[0, rows]
    counts = np.bincount(reached * classes + labels[rows], weights[rows], size * classes).reshape(size, classes)
    counts = counts[children < 0]
    counts[~counts.any(axis=1)] = 1  # An exemplar that ties with another can be left with no series.
    return Trees.single(children, tests[:size], cuts[0, :size], cuts[1, :size], counts)
