"""The random shapelet forest (Karlsson, Papapetrou and Boström, 2016)."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import float32
from numba.core import cgutils
from numba.extending import intrinsic

from fusiongaf.forest.compiling import Array, kernel
from fusiongaf.forest.growing import PROPOSE, draw, grow, row_of
from fusiongaf.forest.kind import Grower, Kind
from fusiongaf.forest.series import MARGIN, Inputs, Lines
from fusiongaf.forest.trees import DETAIL, LENGTH, LINE, MEASURE, SPAN, START


@intrinsic
def _least_squares(typing: Any, series: Any, shapelet: Any, limit: Any) -> Any:
    """The least squared distance over the first MARGIN offsets, or any value over `limit` once all are past it.

    The sums stay in vector registers, where no loop that numba vectorises by itself would keep them.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        samples, pattern = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1))
        lanes, integer = ir.VectorType(ir.FloatType(), MARGIN), ir.IntType(32)

        def repeated(value: Any) -> Any:
            first = builder.insert_element(lanes(None), value, integer(0))
            return builder.shuffle_vector(first, first, ir.VectorType(integer, MARGIN)(None))

        sums, limits = cgutils.alloca_once_value(builder, lanes(None)), repeated(arguments[2])
        with cgutils.for_range(builder, pattern.nitems) as loop:
            window = builder.load(builder.bitcast(builder.gep(samples.data, [loop.index]), lanes.as_pointer()), align=4)
            gaps = builder.fsub(window, repeated(builder.load(builder.gep(pattern.data, [loop.index]))))
            builder.store(builder.fadd(builder.load(sums), builder.fmul(gaps, gaps)), sums)
            last_of_eight = builder.icmp_signed("==", builder.and_(loop.index, loop.index.type(7)), loop.index.type(7))
            with builder.if_then(last_of_eight):
                alive = builder.bitcast(builder.fcmp_ordered("<", builder.load(sums), limits), ir.IntType(MARGIN))
                with builder.if_then(builder.icmp_unsigned("==", alive, alive.type(0))):
                    loop.do_break()
        # Floats that are not negative sort as their bits do, and integers have a fast minimum.
        bits = builder.bitcast(builder.load(sums), ir.VectorType(integer, MARGIN))
        name = f"llvm.vector.reduce.umin.v{MARGIN}i32"
        least = cgutils.get_or_insert_function(builder.module, ir.FunctionType(integer, [bits.type]), name)
        return builder.bitcast(builder.call(least, [bits]), ir.FloatType())

    return float32(series, shapelet, float32), generate


@kernel(MEASURE)
def distance(line: Array, test: Array, bank: Array, bank_lengths: Array, threshold: float, work: Array) -> float:
    """The least Euclidean distance from a shapelet to any stretch of a line. A shorter line meets only its start."""
    length = min(test[LENGTH], len(line))
    shapelet, scale = bank[test[DETAIL]][test[START] : test[START] + length], test[LENGTH] / length
    blocks = (len(line) - length) // MARGIN + 1
    # The place that the shapelet was cut from tends to match best, and then other offsets are soon abandoned.
    block = min(test[START] // MARGIN, blocks - 1)
    enough = threshold * threshold / scale
    least = np.float32(1.001 * enough + 1e-30)
    for _ in range(blocks):
        least = min(least, _least_squares(line[block * MARGIN :], shapelet, least))  # type: ignore[call-arg]
        if least < 0.999 * enough < math.inf:
            break
        block = block + 1 if block + 1 < blocks else 0
    return math.sqrt(least * scale)


@kernel(PROPOSE)
def _propose(candidates: Array, entries: Array, labels: Array, lengths: Array, state: Array) -> bool:
    for i in range(len(candidates)):
        test, row = candidates[i], row_of(entries[draw(state, len(entries))])
        test[LINE] = draw(state, lengths.shape[1])
        test[SPAN], test[DETAIL] = lengths[row, test[LINE]], row * lengths.shape[1] + test[LINE]
        test[LENGTH] = 2 + draw(state, test[SPAN] - 2) if test[SPAN] > 2 else test[SPAN]
        test[START] = draw(state, test[SPAN] - test[LENGTH] + 1)
    return True


class Shapelets(Kind):
    measure = distance
    sources = slice(DETAIL, DETAIL + 1)

    def lines(self, inputs: Inputs) -> Lines:
        return Lines.join(inputs.appended())

    def grower(self, lines: Lines, labels: np.ndarray, n_shapelets: int) -> Grower:
        return lambda weights, random: grow(
            _propose, distance, np.zeros((n_shapelets, self.columns), np.int32), lines, labels, weights, random
        )

    def sound(self, tests: np.ndarray, lengths: np.ndarray, bank_lengths: np.ndarray) -> np.ndarray:
        _, start, length, span, source = tests.T[:5]
        return (start >= 0) & (length > 0) & (start + length <= span) & (span == bank_lengths[source])
