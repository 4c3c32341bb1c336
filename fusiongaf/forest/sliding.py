"""The inner loop of a shapelet distance, as LLVM vector code.

Each lane of a vector holds the squared distance at one offset. These sums stay in registers,
which they would not in a loop that numba vectorises by itself. LLVM cuts the vectors to the
width of the processor that it compiles for.
"""

from collections.abc import Iterable
from typing import Any

from llvmlite import ir
from numba import float32
from numba.core import cgutils
from numba.extending import intrinsic

from fusiongaf.forest.inputs import PADDING

BLOCK_SIZE = PADDING
"""The offsets in one call. Those that run past the signal read its padding, and never win."""

_FLOAT = ir.FloatType()
_INT = ir.IntType(32)
_FLOAT_VECTOR = ir.VectorType(_FLOAT, BLOCK_SIZE)
_INT_VECTOR = ir.VectorType(_INT, BLOCK_SIZE)

# Shapelet samples that lie one register apart meet the same registers of the signal, so several
# of them can share one load.
_REGISTER_WIDTH = 8
_SAMPLES_PER_LOAD = 4
_SAMPLES_PER_ROUND = _REGISTER_WIDTH * _SAMPLES_PER_LOAD


@intrinsic
def min_squared_distance(typing_context: Any, signal: Any, shapelet: Any, limit: Any) -> Any:
    """The smallest squared distance over the first BLOCK_SIZE offsets of the signal.

    Once every offset has reached `limit`, it stops and returns some value that is not below it.
    """
    return float32(signal, shapelet, float32), _generate_code


def _generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    signal = context.make_array(signature.args[0])(context, builder, arguments[0])
    shapelet = context.make_array(signature.args[1])(context, builder, arguments[1])
    limit = arguments[2]
    index = shapelet.nitems.type
    # Two accumulators, used in turn, hide the latency of an addition.
    accumulators = [cgutils.alloca_once_value(builder, _FLOAT_VECTOR(None)) for _ in range(2)]

    def select_lanes(vector: Any, lanes: Iterable[int]) -> Any:
        return builder.shuffle_vector(vector, vector, _INT_VECTOR(list(lanes)))

    def broadcast(value: Any) -> Any:
        vector = builder.insert_element(_FLOAT_VECTOR(None), value, _INT(0))
        return select_lanes(vector, [0] * BLOCK_SIZE)

    def accumulate(position: Any, n_samples: int) -> None:
        """Add the squared errors of `n_samples` shapelet samples, each a register apart."""
        load_type = ir.VectorType(_FLOAT, BLOCK_SIZE + _REGISTER_WIDTH * (n_samples - 1))
        pointer = builder.bitcast(builder.gep(signal.data, [position]), load_type.as_pointer())
        loaded = builder.load(pointer, align=4)
        for i in range(n_samples):
            shift = i * _REGISTER_WIDTH
            sample_pointer = builder.gep(shapelet.data, [builder.add(position, index(shift))])
            samples = broadcast(builder.load(sample_pointer))
            errors = builder.fsub(select_lanes(loaded, range(shift, shift + BLOCK_SIZE)), samples)
            accumulator = accumulators[i % 2]
            sums = builder.fadd(builder.load(accumulator), builder.fmul(errors, errors))
            builder.store(sums, accumulator)

    def smallest_sum() -> Any:
        sums = builder.fadd(builder.load(accumulators[0]), builder.load(accumulators[1]))
        # Floats that are not negative sort as their bits do, and integers have a fast minimum.
        bits = builder.bitcast(sums, _INT_VECTOR)
        minimum = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(_INT, [_INT_VECTOR]),
            f"llvm.vector.reduce.umin.v{BLOCK_SIZE}i32",
        )
        return builder.bitcast(builder.call(minimum, [bits]), _FLOAT)

    # Take whole rounds of samples, and check the limit after each. Then take the rest one by one.
    rounds_end = builder.and_(shapelet.nitems, index(-_SAMPLES_PER_ROUND))
    done = builder.append_basic_block()
    rounds = cgutils.for_range_slice(builder, index(0), rounds_end, index(_SAMPLES_PER_ROUND))
    with rounds as (round_start, _):
        with cgutils.for_range(builder, index(_REGISTER_WIDTH)) as loop:
            accumulate(builder.add(round_start, loop.index), _SAMPLES_PER_LOAD)
        with builder.if_then(builder.fcmp_ordered(">=", smallest_sum(), limit)):
            builder.branch(done)
    with cgutils.for_range(builder, shapelet.nitems, start=rounds_end) as loop:
        accumulate(loop.index, 1)
    builder.branch(done)
    builder.position_at_end(done)
    return smallest_sum()
