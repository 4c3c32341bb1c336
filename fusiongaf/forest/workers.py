"""The threads of a fit, which Ctrl-C or another thread can stop at any time."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_POLL_SECONDS = 0.1


def make_flag() -> np.ndarray:
    """A boolean that Python can set while a kernel reads it."""
    return np.zeros(1, bool)


class Workers:
    """Runs work on other threads, so that the calling thread is always free to stop.

    A stopped fit does not wait for its threads. They take no new work, and our kernels return
    once they see `cancelled`. A scikit-learn tree cannot be interrupted, so it is finished and
    thrown away. The threads are daemons, since Python would wait for a ThreadPoolExecutor at exit.

    Attributes:
        n_threads: The most threads that run at once.
        is_quick: Whether every step is too short to be worth a thread of its own. Work for one
            thread then stays on the calling one.
        cancelled: The flag that the kernels read. It is set when the fit stops or fails.
    """

    def __init__(
        self, n_threads: int = 1, stop: threading.Event | None = None, *, is_quick: bool = False
    ) -> None:
        self.is_quick = is_quick
        self.n_threads = n_threads
        self.cancelled = make_flag()
        self._stop = stop

    def run(self, function: Callable[[], Result]) -> Result:
        """Call one function that may take long."""
        return self.map(lambda _: function(), [None])[0]

    def map(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        on_progress: Callable[[int], object] = lambda _: None,
    ) -> list[Result]:
        """The results in order. `on_progress` gets the number that are new since its last call."""
        items = list(items)
        if self.is_quick and min(self.n_threads, len(items)) == 1:
            results = []
            for item in items:
                self._raise_if_stopped()
                results.append(function(item))
                on_progress(1)
            return results
        return self._map_on_threads(function, items, on_progress)

    def _map_on_threads(
        self,
        function: Callable[[Item], Result],
        items: list[Item],
        on_progress: Callable[[int], object],
    ) -> list[Result]:
        pending = deque(enumerate(items))
        results: dict[int, Result] = {}
        errors: list[BaseException] = []

        def work() -> None:
            while not self.cancelled[0]:
                try:
                    position, item = pending.popleft()
                except IndexError:
                    return
                try:
                    results[position] = function(item)
                except BaseException as error:
                    errors.append(error)
                    self.cancelled[0] = True

        n_threads = min(self.n_threads, len(pending))
        threads = [threading.Thread(target=work, daemon=True) for _ in range(n_threads)]
        n_reported = 0
        try:
            self._raise_if_stopped()
            for thread in threads:
                thread.start()
            while threads:
                threads[-1].join(_POLL_SECONDS)
                if not threads[-1].is_alive():
                    threads.pop()
                if errors:
                    raise errors[0]
                self._raise_if_stopped()
                n_done = len(results)
                on_progress(n_done - n_reported)
                n_reported = n_done
        except BaseException:
            self.cancelled[0] = True
            raise
        return [results[position] for position in range(len(results))]

    def _raise_if_stopped(self) -> None:
        if self._stop is not None and self._stop.is_set():
            raise CancelledError
