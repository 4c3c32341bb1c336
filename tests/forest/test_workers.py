"""A fit stops without waiting for its trees, and the kernels stop inside a tree."""

import _thread
import threading
from concurrent.futures import CancelledError

import numpy as np
import pytest

from fusiongaf import ShapeletForestClassifier
from fusiongaf.data import two_patterns
from fusiongaf.forest import shapelets
from fusiongaf.forest.builder import build_tree
from fusiongaf.forest.compiling import kernel
from fusiongaf.forest.inputs import Signals
from fusiongaf.forest.intervals import keep_candidates
from fusiongaf.forest.trees import FEATURE_FUNCTION
from fusiongaf.forest.workers import Workers


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("error", [CancelledError, KeyboardInterrupt])
def test_a_fit_stops_while_a_tree_is_still_being_built(monkeypatch, error, n_jobs):
    stop = threading.Event()
    first_tree = threading.Lock()
    may_finish = threading.Event()
    started = []
    finished = []

    def endless_tree(cancelled, **_):
        started.append((threading.current_thread(), cancelled))
        if first_tree.acquire(blocking=False):
            interrupt = stop.set if error is CancelledError else _thread.interrupt_main
            interrupt()
        finished.append(may_finish.wait(60))

    monkeypatch.setattr(shapelets, "build_tree", endless_tree)
    model = ShapeletForestClassifier(n_jobs=n_jobs)
    with pytest.raises(error):
        model.fit(two_patterns(40, 10_000), stop=stop)

    assert not finished
    assert not hasattr(model, "cascade_")
    may_finish.set()
    for thread, cancelled in started:
        assert cancelled[0]
        assert thread.daemon
        thread.join()
    assert len(started) <= n_jobs


def test_the_builder_computes_no_feature_after_it_is_cancelled(monkeypatch):
    @kernel(FEATURE_FUNCTION)
    def count_calls(signal, feature, references, reference_lengths, threshold, workspace):
        workspace[0, 0] += 1
        return signal[0]

    # The flag is the last byte of the count, which is 0 in 0.0 and is not 0 in 1.0.
    workspace = np.zeros((1, 1))
    monkeypatch.setattr("fusiongaf.forest.builder.make_workspace", lambda _: workspace)
    with pytest.raises(CancelledError):
        build_tree(
            draw_candidates=keep_candidates,
            compute_feature=count_calls,
            candidates=np.zeros((5, 2), np.int32),
            signals=Signals.concatenate((np.arange(20.0).reshape(20, 1, 1), np.ones(20, int))),
            labels=np.arange(20) % 2,
            weights=np.ones(20, int),
            rng=np.random.default_rng(0),
            cancelled=workspace[0].view(bool)[-1:],
        )
    assert workspace[0, 0] == 1


def test_results_keep_their_order_and_an_error_reaches_the_caller():
    progress = []
    squares = Workers(3).map(lambda x: x * x, range(50), progress.append)
    assert squares == [x * x for x in range(50)]
    assert sum(progress) == 50
    with pytest.raises(ZeroDivisionError):
        Workers(3).map(lambda x: 1 / x, range(-20, 20))
