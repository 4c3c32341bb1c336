"""Run a search's trials through joblib, and choose each one's GPU."""

from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor

import joblib
import torch
from joblib.parallel import (
    LokyBackend,
    MultiprocessingBackend,
    ThreadingBackend,
    get_active_backend,
)
from sklearn.utils.parallel import Parallel, delayed

from fusiongaf.estimators.search.objective import Objective
from fusiongaf.estimators.search.space import Point, Trial

# The back ends whose workers number the GPUs as this process does.
_LOCAL_BACKENDS = (LokyBackend, MultiprocessingBackend, ThreadingBackend)


def run_trials(
    objective: Objective,
    *,
    start: Point,
    finished: Sequence[Trial],
    n_trials: int,
    n_jobs: int | None,
    seed: int,
) -> Iterator[Trial]:
    """Yield each new trial as it ends, until there are `n_trials` with the `finished` ones.

    The first is at `start`. Trials run in rounds of one for each worker, because Ax can only
    learn from those that have ended.
    """
    from fusiongaf.estimators.search.proposals import Proposer  # Ax takes seconds to import.

    devices = _worker_devices(objective, n_jobs)
    proposer = Proposer(objective.space, seed, finished)
    remaining = n_trials - len(finished)
    needs_start = all(trial.point != start for trial in finished)
    while remaining > 0:
        points = []
        if needs_start:
            proposer.reserve(start)
            points.append(start)
            needs_start = False
        points += proposer.ask(min(len(devices), remaining) - len(points))
        remaining -= len(points)
        for trial in _run_round(objective, points, devices):
            yield trial
            proposer.tell(trial)


def _worker_devices(objective: Objective, n_jobs: int | None) -> list[str | None]:
    """One entry for each trial of a round: its GPU, or None to leave the choice to the worker."""
    backend, configured_jobs = get_active_backend()
    n_gpus = torch.cuda.device_count() if objective.free_device_params else 0
    default_jobs = max(n_gpus, 1) if isinstance(backend, LokyBackend) else -1
    n_workers = joblib.effective_n_jobs(n_jobs or configured_jobs or default_jobs)

    # A cluster gives each worker its GPU. dask-cuda does so by rotating CUDA_VISIBLE_DEVICES, so
    # a worker sees every GPU, with its own as cuda:0. Any other index is another worker's.
    if n_workers == 1 or n_gpus < 2 or not isinstance(backend, _LOCAL_BACKENDS):
        return [None] * n_workers
    return [f"cuda:{worker % n_gpus}" for worker in range(n_workers)]


def _run_round(
    objective: Objective, points: list[Point], devices: list[str | None]
) -> Iterator[Trial]:
    backend, _ = get_active_backend()
    return_as = "generator_unordered" if backend.supports_return_generator else "list"
    parallel = Parallel(n_jobs=len(devices), return_as=return_as, batch_size=1)
    # The last round may have fewer points than there are workers.
    pairs = zip(points, devices, strict=False)
    tasks = [delayed(objective)(point, device) for point, device in pairs]

    running = list(points)
    try:
        for trial in parallel(tasks):
            running.remove(trial.point)
            yield trial
    except BrokenExecutor as error:  # The system killed a worker, most likely for its memory.
        for point in running:
            yield Trial.failed(point, error, seconds=0)
