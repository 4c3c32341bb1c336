"""The inner loop of a shapelet distance, as LLVM vector code.

Its sums stay in registers, where no loop that numba vectorises by itself would keep them. LLVM cuts the vectors to
the width of whatever processor it compiles for.
"""

from typing import Any

from llvmlite import ir
from numba import float32
from numba.core import cgutils
from numba.extending import intrinsic

from fusiongaf.forest.series import MARGIN

_FLOAT, _INTEGER = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTEGERS = ir.VectorType(_FLOAT, MARGIN), ir.VectorType(_INTEGER, MARGIN)
_STRIDE, _TAKEN = 8, 4
"""Samples of a shapelet that lie a register apart meet the same registers of the series, so four share each load."""


@intrinsic
def least_squares(typing: Any, series: Any, shapelet: Any, limit: Any) -> Any:
    """The least squared distance over the first MARGIN offsets, or any value from `limit` up once all are past it."""
    return float32(series, shapelet, float32), _generate


def _generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    series, shapelet = (context.make_array(signature.args[i])(context, builder, arguments[i]) for i in (0, 1))
    sums = [cgutils.alloca_once_value(builder, _FLOATS(None)) for _ in range(2)]  # Two hide an addition's latency.
    index, round_size = shapelet.nitems.type, _STRIDE * _TAKEN

    def lanes(vector: Any, picks: Any) -> Any:
        return builder.shuffle_vector(vector, vector, _INTEGERS(list(picks)))

    def add(place: Any, taken: int) -> None:
        wide = ir.VectorType(_FLOAT, MARGIN + _STRIDE * (taken - 1))
        windows = builder.load(builder.bitcast(builder.gep(series.data, [place]), wide.as_pointer()), align=4)
        for turn, shift in enumerate(range(0, _STRIDE * taken, _STRIDE)):
            sample = builder.load(builder.gep(shapelet.data, [builder.add(place, index(shift))]))
            samples = lanes(builder.insert_element(_FLOATS(None), sample, _INTEGER(0)), [0] * MARGIN)
            gaps = builder.fsub(lanes(windows, range(shift, shift + MARGIN)), samples)
            builder.store(builder.fadd(builder.load(sums[turn % 2]), builder.fmul(gaps, gaps)), sums[turn % 2])

    def least() -> Any:
        # Floats that are not negative sort as their bits do, and integers have a fast minimum.
        bits = builder.bitcast(builder.fadd(*map(builder.load, sums)), _INTEGERS)
        name = f"llvm.vector.reduce.umin.v{MARGIN}i32"
        minimum = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_INTEGER, [_INTEGERS]), name)
        return builder.bitcast(builder.call(minimum, [bits]), _FLOAT)

    whole, done = builder.and_(shapelet.nitems, index(-round_size)), builder.append_basic_block()
    with cgutils.for_range_slice(builder, index(0), whole, index(round_size)) as (start, _):
        with cgutils.for_range(builder, index(_STRIDE)) as loop:
            add(builder.add(start, loop.index), _TAKEN)
        with builder.if_then(builder.fcmp_ordered(">=", least(), arguments[2])):
            builder.branch(done)
    with cgutils.for_range(builder, shapelet.nitems, whole) as loop:
        add(loop.index, 1)
    builder.branch(done)
    builder.position_at_end(done)
    return least()
