"""A log to a Split: put it in order, find its gaps, set its rate, and cut it."""

from dataclasses import replace
from typing import Any

import numpy as np

from fusiongaf.data.coded import Coded
from fusiongaf.data.dataset import Split
from fusiongaf.data.errors import either
from fusiongaf.data.logs.breaks import find_breaks, mean_step
from fusiongaf.data.logs.log import Clock, Log, with_ends
from fusiongaf.data.logs.ordering import put_in_order
from fusiongaf.data.logs.rates import TOLERANCE, describe_interval, same_interval
from fusiongaf.data.logs.resampling import resample
from fusiongaf.data.logs.windowing import cut_series, cut_windows
from fusiongaf.data.options import TIME_UNITS, Options
from fusiongaf.options.messages import Message, Option

_MOST_UPSAMPLING = 100
_MOST_UPSAMPLING_IF_UNIT_UNKNOWN = 4
_MOST_DOWNSAMPLING_IF_UNIT_UNKNOWN = 100


def split_log(log: Log, options: Options) -> Split:
    """Cut a log into windows if `options` has a window, and otherwise into whole series."""
    log, notes = put_in_order(log, whole=options.window is None)
    breaks, gap_notes = find_breaks(log, options.max_gap, options.window)
    notes += gap_notes
    step = None if log.clock is None else mean_step(log.clock, with_ends(breaks, len(log)))
    if options.window is None:
        gaps = len(breaks) - len(log.key_changes())
        breaks = log.key_changes()
        if gaps:
            notes.append(f"the series run on across {gaps} gaps in time")

    roles: dict[str, Any] = {}
    if log.clock is not None and step is not None:
        log, breaks, roles = _set_rate(log, log.clock, breaks, step, options, notes)
    elif options.rate is not None and not (options.roles and options.time is False):
        parts: list[str | Option] = [Option("rate"), " needs times, and this source has none."]
        if options.roles:
            parts += [
                f" If it has {options.rate:g} rows a second, pass ",
                Option("time", False),
                ".",
            ]
        raise ValueError(Message(*parts))

    keep_all = bool(options.roles and options.roles.get("predicting"))
    if options.window is None:
        split = cut_series(log, keep_all=keep_all)
    else:
        stride = options.step or options.window
        split = cut_windows(log, breaks, options.window, stride, keep_all=keep_all)
    return replace(split, notes=(*notes, *split.notes), roles=roles)


def _set_rate(
    log: Log, clock: Clock, breaks: np.ndarray, step: float, options: Options, notes: list[str]
) -> tuple[Log, np.ndarray, dict[str, Any]]:
    """Resample if `rate` or the training data asks for it. Also return the facts of the rate."""
    # Dates give their interval in seconds, and numbers in their own unit.
    scale = clock.unit if clock.dtype is not None and clock.unit else 1.0
    unit = 1.0 if clock.dtype is not None else clock.unit
    roles: dict[str, Any] = {"interval": step * scale, "interval_unit": unit}
    remembered = options.roles or {}
    if options.rate is not None:
        tick = clock.unit or _assume_unit(clock, step, options.rate, remembered, notes)
        _check_upsampling(step * tick, options.rate, remembered)
        period = 1 / options.rate / tick
        roles = {
            "rate": options.rate,
            "interval": 1 / options.rate,
            "interval_unit": 1.0,
            "source_interval": step * tick,
        }
        change = f"from {1 / (step * tick):.5g} to {options.rate:g} rows a second"
    else:
        interval = _slower_interval(step * scale, unit, remembered)
        if interval is None:
            if "file" in log.tags:
                _check_one_rate(clock, log.tags["file"], breaks, options.window)
            return log, breaks, roles
        period = interval / scale
        roles["interval"] = interval
        old = describe_interval(step * scale, unit)
        change = f"from rows {old} apart to the training data's {describe_interval(interval, unit)}"
    log, breaks = resample(log, breaks, period, max_gap=options.max_gap, window=options.window)
    notes.append(Message(f"resampled {change}", kind="resampled"))
    return log, breaks, roles


def _assume_unit(
    clock: Clock, step: float, rate: float, remembered: Any, notes: list[str]
) -> float:
    """Seconds in a tick, where the column does not say."""
    for unit in ("s", "ms", "us", "ns"):
        # From 2001 to 2096, counted from 1970.
        if 1e9 <= clock.ticks[0] * TIME_UNITS[unit] <= 4e9:
            notes.append(f"the times were taken as {unit} since 1970")
            return TIME_UNITS[unit]
    if "source_interval" in remembered:
        # The unit that comes nearest to the training data's rate.
        ratio = step / remembered["source_interval"]
        return min((1.0, 1e-3, 1e-6, 1e-9), key=lambda unit: abs(np.log(ratio * unit)))
    if step * rate > _MOST_UPSAMPLING_IF_UNIT_UNKNOWN:
        units = either([Option("time_unit", unit) for unit in ("s", "ms", "us")])
        question = f"the rows are {step:.4g} apart in time, but in which unit? Pass "
        raise ValueError(Message(question, units, ".", kind="ambiguous"))
    notes.append(Message("the times were taken as seconds; if not, pass ", Option("time_unit")))
    return 1.0


def _check_upsampling(seconds: float, rate: float, remembered: Any) -> None:
    """Resampling cannot restore detail, so new data may be no slower than the training data."""
    trained = remembered.get("source_interval")
    if trained is not None and seconds > TOLERANCE * max(trained, 1 / rate):
        problem = (
            f"the rows are {seconds:.4g} s apart in time, and in the training recording "
            f"{trained:.4g} s. A slower recording lacks detail that the model needs."
        )
        raise ValueError(Message(problem, kind="rate-mismatch"))
    if seconds * rate > _MOST_UPSAMPLING:
        problem = f" would make {seconds * rate:.0f} rows of each, as they are {seconds:g} s apart."
        raise ValueError(Message(Option("rate"), problem, kind="rate-mismatch"))


def _slower_interval(interval: float, unit: float | None, remembered: Any) -> float | None:
    """The training data's interval in this log's unit, if this log is faster. Otherwise None."""
    trained = remembered.get("interval")
    trained_unit = remembered.get("interval_unit")
    if trained is None or same_interval(interval, unit, trained, trained_unit):
        return None
    wanted = trained * (trained_unit or 1) / (unit or 1)
    known = unit is not None and trained_unit is not None
    if wanted < interval or (not known and wanted > _MOST_DOWNSAMPLING_IF_UNIT_UNKNOWN * interval):
        return None
    return wanted


def _check_one_rate(clock: Clock, files: Coded, breaks: np.ndarray, window: int | None) -> None:
    """Refuse files of different rates: a model would learn the rate in place of the signal."""
    edges = with_ends(breaks, len(clock.ticks))
    owners = files.codes[edges[:-1]]
    spans = np.bincount(owners, clock.ticks[edges[1:] - 1] - clock.ticks[edges[:-1]])
    counts = np.bincount(owners, np.diff(edges) - 1)
    # A few uneven steps do not show a file's rate.
    timed = np.flatnonzero((spans > 0) & (counts >= (window or 100) - 1))
    if len(timed) < 2:
        return
    steps = spans[timed] / counts[timed]
    if steps.max() <= TOLERANCE * steps.min():
        return
    fastest = files.values[timed[steps.argmin()]]
    slowest = files.values[timed[steps.argmax()]]
    rate = float(f"{1 / (steps.max() * (clock.unit or 1)):.6g}")
    raise ValueError(
        Message(
            f"the files differ in rate: the rows are {describe_interval(steps.min(), clock.unit)} "
            f"apart in {fastest}, and {describe_interval(steps.max(), clock.unit)} in {slowest}. "
            "Bring them to one rate with ",
            Option("rate", rate),
            ", or pass ",
            Option("time", False),
            ".",
            kind="rate-mismatch",
        )
    )
