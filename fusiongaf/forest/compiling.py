"""How numba compiles the forests' loops: when they are first needed, and once for each install."""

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

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    # Without numba's runtime, threads do not contend for the reference counts of shared arrays.
    # The price is that compiled code cannot allocate, so callers pass in every buffer.
    "_nrt": False,
}
_SOURCE_FILES = sorted(Path(__file__).parent.glob("*.py"))
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCE_FILES))
_COMPILE_LOCK = threading.Lock()
_CACHED_TEXT = "fusiongaf: compiling the forests. This happens once, and takes some seconds."
_UNCACHED_TEXT = (
    "fusiongaf: compiling the forests, which takes some seconds. To do it only once, set "
    "NUMBA_CACHE_DIR to a folder that you can write to."
)


def jit(function: Function) -> Function:
    """Let kernels call `function`. To Python it stays a plain function."""
    return register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function)


def array_of(dtype: Any, ndim: int = 1, *, writable: bool = False) -> Any:
    """The numba type of a contiguous array."""
    return numba.types.Array(dtype, ndim, "C", readonly=not writable)


def signature(*, returns: Any, **arguments: Any) -> Any:
    """A numba signature. Give the arguments in the function's order; their names are labels."""
    return returns(*arguments.values())


class Kernel:
    """A compiled function that releases the GIL.

    A kernel can take another as an argument. It calls that one by address, so neither has to be
    compiled again for the other.
    """

    def __init__(self, function: Callable[..., Any], signature: Any) -> None:
        # numba's cache misses a change to a callee in another file. With the checksum in the
        # name of the cache file, a change to any source compiles the kernel again.
        function.__qualname__ += f"_{_SOURCE_CHECKSUM:08x}"
        self._function = function
        self._signature = signature

    @cached_property
    def compiled(self) -> Any:
        with _COMPILE_LOCK, event.install_listener("numba:run_pass", _COMPILE_NOTICE):
            try:
                dispatcher = numba.njit(nogil=True, cache=True, **_OPTIONS)(self._function)
            except RuntimeError:  # numba found no folder that it can write its cache to.
                dispatcher = numba.njit(nogil=True, **_OPTIONS)(self._function)
                _COMPILE_NOTICE.text = _UNCACHED_TEXT
            dispatcher.compile(self._signature)
            dispatcher.disable_compile()
            return dispatcher

    @cached_property
    def address(self) -> Any:
        """The form in which to pass this kernel to another.

        Given the function itself, numba would look up its address at every call. That takes
        longer than building a small tree.
        """
        address: Any = numba.types.CompileResultWAP(self.compiled.overloads[self._signature.args])
        address._numba_type_ = numba.types.FunctionType(self._signature)
        return address

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.compiled(*arguments, **keywords)


def kernel(signature: Any) -> Callable[[Callable[..., Any]], Kernel]:
    """A decorator that makes a `Kernel` with this signature."""
    return lambda function: Kernel(function, signature)


class _CompileNotice(event.Listener):
    """Explains the wait, the first time that numba really compiles something."""

    text = _CACHED_TEXT
    printed = False

    def on_start(self, event: event.Event) -> None:
        if not self.printed:
            self.printed = True
            print(self.text, file=sys.stderr)

    def on_end(self, event: event.Event) -> None:
        pass


_COMPILE_NOTICE = _CompileNotice()
