"""How the forests' loops are compiled: when first needed, and once for each install."""

import sys
import threading
import zlib
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

Array: TypeAlias = np.ndarray
Function = TypeVar("Function", bound=Callable[..., Any])

# Without its runtime numba cannot allocate, and threads no longer contend for the reference counts of shared arrays.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract", "nsz"}, "_nrt": False}
_SOURCES = zlib.crc32(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))
_LOCK = threading.Lock()


def jit(function: Function) -> Function:
    """Let kernels call `function`. To Python it stays a plain function."""
    return register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function)


def array_of(dtype: Any, dimensions: int = 1, *, written: bool = False) -> Any:
    """The numba type of a contiguous array."""
    return numba.types.Array(dtype, dimensions, "C", readonly=not written)


class Kernel:
    """A compiled function that releases the GIL.

    One kernel takes another as an argument and calls it by address, so neither is compiled again for the other.
    """

    def __init__(self, function: Callable[..., Any], signature: Any) -> None:
        # numba's cache misses a change to a callee in another file, so its files are named for all the sources.
        function.__qualname__ += f"_{_SOURCES:08x}"
        self._function, self._signature = function, signature

    @cached_property
    def compiled(self) -> Any:
        with _LOCK, event.install_listener("numba:run_pass", _NOTICE):
            return numba.njit(self._signature, nogil=True, cache=True, **_OPTIONS)(self._function)

    @cached_property
    def address(self) -> Any:
        """Given the function itself, numba would look this up at every call, for longer than a small tree takes."""
        address: Any = numba.types.CompileResultWAP(self.compiled.overloads[self._signature.args])
        address._numba_type_ = numba.types.FunctionType(self._signature)
        return address

    def __call__(self, *arguments: Any) -> Any:
        return self.compiled(*[value.address if isinstance(value, Kernel) else value for value in arguments])


def kernel(signature: Any) -> Callable[[Callable[..., Any]], Kernel]:
    return lambda function: Kernel(function, signature)


class _Notice(event.Listener):
    given = False

    def on_start(self, event: event.Event) -> None:
        if not self.given:
            self.given = True
            print("fusiongaf: compiling the forests. This happens once, and takes some seconds.", file=sys.stderr)

    def on_end(self, event: event.Event) -> None:
        pass


_NOTICE = _Notice()
