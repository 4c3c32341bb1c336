"""What a column's name hints at. Its cells have the last word."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_LABEL = _set("label labels class classes target category activity gesture occupancy diagnosis")
_LABEL_EXTRA = _set("id name code type true val value room count")
_WEAK_LABEL = _set("y state status fault outcome condition klasse clase classe etiqueta zustand")
_FLAG = _set(
    "anomaly anomalous abnormal outlier fault faulty failure failed changepoint attack alarm "
    "flag defect predicted prediction pred annotation truth encoded label labels class target"
)
_TIME = _set(
    "time timestamp timepoint datetime date t epoch elapsed seconds millis milliseconds "
    "zeit datum zeitstempel uhrzeit tiempo fecha"
)
_TIME_EXTRA = _set("stamp point s sec secs ms us µs ns min h utc gmt local unix iso step")
_WEAK_TIME = _set("ts uptime temps tempo tijd tid czas hora heure время 时间 時間 時刻")
TIME_PARTS = ("year", "month", "day", "hour", "minute", "second")
_UNITS = {
    "ns": _set("ns nanos nanoseconds"),
    "us": _set("us µs μs micros microseconds"),
    "ms": _set("ms msec millis milliseconds"),
    "s": _set("s sec secs second seconds"),
    "min": _set("min minute minutes"),
    "h": _set("h hour hours"),
    "d": _set("day days"),
}
_PERSON = _set(
    "subject subj user participant patient person volunteer athlete animal proband "
    "teilnehmer sujeto sujet paciente usuario utilisateur soggetto paziente"
)
_MACHINE = _set("device machine serial unit asset vehicle maschine gerät maquina máquina")
_TRIAL = _set("session trial run recording group series instance repetition versuch")
_FILE = _set("name file filename")
_COUNTER = _set("index idx row sample frame step timestep cycle no nr number num unnamed")
_NUMBERING = _set("no nr num number")
_CHANNEL = _set(
    "sensor channel variable feature tag metric signal parameter measurement quantity axis dim "
    "dimension lead electrode var kanal canal capteur sensore"
)
_SENSOR = _set(
    "temp temperature temperatur humidity pressure druck light lux sound noise co pir motion door "
    "window switch valve pump relay contact button fan heater brake battery volt volts voltage "
    "current amps power energy kwh wh meter odometer distance speed rpm torque flow level gear "
    "setpoint position angle altitude height acc accel gyro mag vibration strain force load hr "
    "pulse steps rain"
)
_ID_WORDS = _PERSON | _MACHINE | _TRIAL | _FILE
_GLUED_ID = re.compile(rf"({'|'.join(sorted(_ID_WORDS))})(id|no|nr|num|number)")

Role = Literal["label", "time", "id"]


@lru_cache(maxsize=1024)
def words(name: str) -> tuple[str, ...]:
    """The words of `subjectID`, `Subject id` or `subjectid`, in lower case and without numbers."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    found: list[str] = []
    for word in re.findall(r"[^\W\d_]+", spaced):
        glued = _GLUED_ID.fullmatch(word)
        found += glued.groups() if glued else [word]
    return tuple(found)


def role_of(name: str) -> Role | None:
    """The role that a name states outright."""
    found = set(words(name))
    if name == "T" or not found:  # T is a temperature.
        return None
    if found & _LABEL and found <= _LABEL | _LABEL_EXTRA:
        return "label"
    if found & {"id", "uid", "uuid", "guid", "unnamed"}:
        return "id"
    if re.search(r"\d", name):  # time_0 and sample_0 are steps of a series.
        return None
    if "timestamp" in found or name.lower() in TIME_PARTS:
        return "time"
    if found & _TIME and found <= _TIME | _TIME_EXTRA:
        return "time"
    if found <= _ID_WORDS | _COUNTER:
        return "id"
    numbering = words(name)[-1] in _NUMBERING and not found & _SENSOR
    return "id" if numbering else None


def hints_at_label(name: str) -> bool:
    """As `fault_class` and `state` do."""
    return bool(set(words(name)) & (_LABEL | _WEAK_LABEL | _FLAG))


def hints_at_flag(name: str) -> bool:
    """Whether it names a judgement about the readings, as `is_anomaly` does."""
    return bool(set(words(name)) & _FLAG)


def hints_at_time(name: str) -> bool:
    """As `sample_time` does."""
    return bool(set(words(name)) & (_WEAK_TIME | _TIME - {"t"})) and not re.search(r"\d", name)


def hints_at_sensor(name: str) -> bool:
    """Whether it names something that is measured, as `door` and `energy_kwh` do."""
    return bool(set(words(name)) & _SENSOR)


def hints_at_channel(name: str) -> bool:
    """Whether its cells may name each row's sensor, as those of `variable` do."""
    found = set(words(name))
    return bool(found & _CHANNEL) and found <= _CHANNEL | {"name", "type", "id"}


def is_counter(name: str) -> bool:
    """Whether an ID column numbers rows, as `sample` does, and so is no group of them."""
    return set(words(name)) <= _COUNTER


def id_rank(name: str) -> int:
    """0 for a person's ID, 1 for a machine's, 3 for a trial's or a file's, and 2 for any other."""
    found = set(words(name))
    if found & _TRIAL:
        return 3
    if found & _PERSON:
        return 0
    if found & _MACHINE:
        return 1
    return 3 if found & {"file", "filename"} else 2


def time_unit_of(name: str) -> str | None:
    """The unit that a time column's name gives, as `Time (ms)` does."""
    found = set(words(name))
    return next((unit for unit, spellings in _UNITS.items() if found & spellings), None)


def shapes_of(names: Sequence[str]) -> list[str]:
    """The names with each number replaced by 0, so that `t1` and `t2` have one shape."""
    return re.sub(r"[-+]?\d[\d.,]*", "0", "\0".join(names)).split("\0") if names else []


def odd_ones(names: Sequence[str]) -> list[int]:
    """Where most names differ only in their digits, the positions of those like no other."""
    shapes = shapes_of(names)
    counts = Counter(shapes)
    odd = [position for position, shape in enumerate(shapes) if counts[shape] == 1]
    return odd if 2 * len(odd) < len(names) else []


def are_numbered_ids(values: Sequence[object]) -> bool:
    """Whether they differ only in a number, as `P1`, `P2` and `P3` do."""
    shapes = set(shapes_of([str(value) for value in values]))
    return len(shapes) == 1 and "0" in shapes.pop()
