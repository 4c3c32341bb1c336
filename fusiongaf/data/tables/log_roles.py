"""Which column of a log is which. A column is judged by what it holds, with its name as a hint.

Nothing that could give the label away becomes a sensor: a counter, an ID, a copy of the label or
a second flag. Such a column is left out or, if it could be a real sensor, an error asks.
"""

from functools import cache

import numpy as np

from fusiongaf.data.coded import Coded, find_changes
from fusiongaf.data.errors import either, listed
from fusiongaf.data.logs.log import Clock
from fusiongaf.data.logs.ordering import gather
from fusiongaf.data.options import names_column
from fusiongaf.data.tables import names
from fusiongaf.data.tables.clock import choose_times, make_clock
from fusiongaf.data.tables.content import HEAD_ROWS, Profile
from fusiongaf.data.tables.header import fold
from fusiongaf.data.tables.roles import (
    Roles,
    choose_group,
    determines,
    holds_readings,
    named_labels,
    repeats,
    seeks_label,
    which_label,
)
from fusiongaf.data.tables.sensors import find_interleaved, find_sensor_column
from fusiongaf.data.tables.table import Table
from fusiongaf.options.messages import Option

_FEWEST_ROWS = 8  # A shorter log shows no pattern, and is judged by its names alone.
_MOST_CLASSES = 100


class LogJudge:
    """Fills in the roles that the options leave open.

    Args:
        outside: Labels that do not come from a column, such as those of a labels table.
        folders: Labels from folders' names. They serve if no column is named as the label.

    Attributes:
        clock: The clock of the time columns, once `judge` has run.
        free: The columns that have no role yet and are not left out. At the end, the sensors.
        ids: The columns that name a subject, a trial or the like.
        counters: The columns that count rows or time.
        doubts: The columns that may be sensors or not, with the options that say what else.
    """

    def __init__(
        self, table: Table, roles: Roles, outside: Coded | None, folders: Coded | None
    ) -> None:
        self.table = table
        self.options = table.options
        self.roles = roles
        self.labels = outside
        self.folders = folders
        self.hint = table.header.hint
        self.picked = bool(roles.columns)
        self.clock: Clock | None = None
        self.order: np.ndarray | None = None
        self.key_changes = np.empty(0, np.int64)
        self.ids: list[int] = []
        self.counters: list[int] = []
        self.doubts: dict[int, list[Option]] = {}
        taken = roles.taken
        self.free = [
            column
            for column, kind in enumerate(table.kinds)
            if column not in taken and kind != "margin"
        ]
        self.profile = cache(lambda column: Profile.of_column(table, column, self.order))

    def judge(self) -> None:
        self._leave_out_empty()
        self._find_times()
        if self.table.is_signal:
            self.roles.columns = self.roles.columns or self.free
            return
        self._find_sensor_column()
        self._find_named_ids()
        self._find_order()
        by_content = len(self.table) >= _FEWEST_ROWS
        if by_content:
            self._find_counters()
        self._find_label()
        if by_content:
            self._judge_steady_columns()
        self._choose_group()
        self._choose_sensors()

    def _leave_out(self, column: int, reason: str) -> None:
        self.free.remove(column)
        self.roles.left_out[column] = reason

    def _numeric(self) -> list[int]:
        return [column for column in self.free if self.table.kinds[column] != "text"]

    def _option(self, name: str, column: int) -> Option:
        return Option(name, self.table.header.reference(column))

    def _leave_out_empty(self) -> None:
        table = self.table
        for column in list(self.free):
            if table.kinds[column] == "nested":
                self._leave_out(column, "text")
            elif table.kinds[column] != "empty":
                continue
            elif not np.isnan(table.numbers(column)).all():
                table.kinds[column] = "number"
            else:
                self._leave_out(column, "text" if column in table.errors else "empty")

    def _find_times(self) -> None:
        """Times by their names, by cells that are dates or, with no header, by a rising start."""
        table = self.table
        named = [at for at in self.free if names.role_of(self.hint(at)) == "time"]
        dated = [at for at in self.free if table.kinds[at] == "time"]
        hinted = [at for at in self._numeric() if names.hints_at_time(self.hint(at))]
        hinted = [at for at in hinted if at not in dated and self._begins_rising(at)]
        if table.header.written is None and not dated and not self.roles.times:
            rising = [at for at in self._numeric() if self._begins_rising(at)]
            hinted = rising if rising == [self._first_column()] and table.header.width > 1 else []
        if dated or hinted or self.roles.times or any(map(self._begins_rising, named[1:])):
            # Beside a true time, a `t` or a `min` that goes up and down is a sensor.
            named = [at for at in named if at in dated or not self._begins_noisy(at)]
        candidates = sorted({*named, *dated, *hinted})
        for column in candidates:
            self._leave_out(column, "time")
        if self.options.time is None:
            usable = [column for column in candidates if table.kinds[column] != "text"]
            self.roles.times = choose_times(table, usable)
        elif len(self.roles.times) > 1:
            self.roles.times = choose_times(table, self.roles.times)
        if self.roles.times:
            self.clock = make_clock(table, self.roles.times)

    def _begins_rising(self, column: int) -> bool:
        steps = np.diff(self.table.sample(column))
        return len(steps) > 1 and bool(np.mean(steps > 0) >= 0.9)

    def _begins_noisy(self, column: int) -> bool:
        steps = np.diff(self.table.sample(column))
        return holds_readings(self.table, column) and bool(0.2 < np.mean(steps > 0) < 0.8)

    def _find_sensor_column(self) -> None:
        """The column that names each row's sensor, and those that only describe that sensor."""
        if self.options.channel is None and len(self.table) >= _FEWEST_ROWS:
            self.roles.channel = find_sensor_column(self.table, self.free, self.clock)
            if self.roles.channel is not None:
                self.free.remove(self.roles.channel)
        if self.roles.channel is None:
            return
        sensors = self.table.coded(self.roles.channel).codes
        count = int(sensors.max()) + 1
        for column in list(self.free):
            if self.table.kinds[column] != "text" or not repeats(self.table, column, count):
                continue
            if determines(sensors, self.table.coded(column).codes):
                self._leave_out(column, "describes the sensor")

    def _find_named_ids(self) -> None:
        table = self.table
        for column in list(self.free):
            name = self.hint(column)
            names_rows = column == 0 and not name and table.header.written is not None
            if not names_rows and names.role_of(name) != "id":
                continue
            # NO is also a gas, and Id a current.
            if name and "unnamed" not in name.lower() and holds_readings(table, column):
                continue
            self._leave_out(column, "ID")
            if names.is_counter(name):
                if table.kinds[column] == "number":
                    self.counters.append(column)
            elif self.options.group is None and repeats(table, column, len(table) / 2):
                self.ids.append(column)
        for column in [at for at in self.ids if self._counts_within_recordings(at)]:
            self.ids.remove(column)
            self.counters.append(column)

    def _counts_within_recordings(self, column: int) -> bool:
        """Whether an ID such as `measurement_number` counts rows, and is no set of subjects."""
        name = self.hint(column)
        if self.table.kinds[column] != "number" or names.id_rank(name) < 2:
            return False
        if "id" in names.words(name) and len(self._keys()) == 1:
            return False
        if self.clock is not None and np.mean(np.diff(self.clock.ticks[:HEAD_ROWS]) == 0) > 0.5:
            return False
        return bool(np.mean(np.diff(self.table.numbers(column, slice(HEAD_ROWS))) == 1) > 0.85)

    def _keys(self) -> list[np.ndarray]:
        """The codes of all that is known to separate recordings."""
        roles = self.roles
        columns = [roles.group, roles.series, *roles.keys, *self.ids, roles.channel]
        keys = [self.table.coded(column).codes for column in columns if column is not None]
        return keys if self.table.files is None else [self.table.files.codes, *keys]

    def _find_order(self) -> None:
        """The order in which the rows were measured, in which the columns are then judged."""
        self.order, self.key_changes = gather(self._keys(), always=False)
        if self.options.group is None and not self.picked:
            self._ask_about_interleaved()
        if self.clock is None:
            return
        ticks = self.clock.ticks
        head = ticks[:HEAD_ROWS] if self.order is None else ticks[self.order[:HEAD_ROWS]]
        if 0.25 < np.mean(np.append(head[1:] < head[:-1], False)) < 0.75:
            keys = self._keys()
            self.order = np.lexsort([ticks, *keys[::-1]])
            self.key_changes = find_changes([codes[self.order] for codes in keys])

    def _ask_about_interleaved(self) -> None:
        column = find_interleaved(self.table, self.free, self.clock, self._keys())
        if column is None:
            return
        options = [self._option("group", column)]
        if self.options.channel is None:
            options.append(self._option("channel", column))
        raise self.table.ask(
            f"the values of {self.table.name(column)!r} take turns. Does it name a subject "
            "or a sensor? Pass ",
            either(options),
            ", or ",
            Option("group", False),
            " if it names neither.",
        )

    def _find_counters(self) -> None:
        """Columns that count rows, or that are a clock under an unknown name."""
        numeric = self._numeric()
        seeks_time = self.clock is None and self.options.time is None
        for column in [*self.counters, *numeric]:
            if not self.profile(column).is_shuffled_index(self.key_changes):
                continue
            if seeks_time and self.hint(column) and not self.picked:
                raise self.table.ask(
                    f"{self.table.name(column)!r} numbers the rows, but in another order. Pass ",
                    self._option("time", column),
                    " to sort by it, or ",
                    Option("time", False),
                    " to take the rows as they come.",
                )
            if column in self.free:
                self._leave_out(column, "ID")

        steady = [self.profile(at) for at in self.free if self.profile(at).is_steady]
        changes = [find_changes([profile.head]) for profile in steady if profile.is_whole]
        changes = [rows for rows in changes if len(rows) <= 0.3 * min(len(self.table), HEAD_ROWS)]
        boundaries = np.concatenate([self.key_changes, *changes])
        moving = [at for at in self._numeric() if not self.profile(at).is_steady]
        trends = {column: self.profile(column).trend(boundaries) for column in moving}
        has_sensor = self.picked or any(
            trend is None and not self.profile(column).keeps_falling(boundaries)
            for column, trend in trends.items()
        )
        for column, trend in trends.items():
            profile = self.profile(column)
            if trend is None or names.hints_at_sensor(self.hint(column)):
                continue
            steps = profile.steps_within(boundaries)
            counts_by_one = profile.is_whole and abs(np.median(steps)) == 1
            is_even = trend == "even" or (trend == "regular" and column == numeric[0])
            is_time = is_even and has_sensor and not counts_by_one
            if seeks_time and is_time and (steps > 0).all() and np.isfinite(profile.head).all():
                self._leave_out(column, "time")
                self.roles.times = [column]
                self.clock = make_clock(self.table, [column])
                seeks_time = False
            elif trend == "even":
                self._leave_out(column, "counts the rows")
                self.counters.append(column)
            elif has_sensor:
                self._leave_out(column, "keeps rising")
                self.doubts[column] = [self._option("time", column)] if seeks_time else []

    def _first_column(self) -> int:
        return next(column for column, kind in enumerate(self.table.kinds) if kind != "margin")

    def _restarts_time(self, column: int) -> bool:
        """Whether the clock, or a counter, starts again wherever this column changes."""
        profile = self.profile(column)
        if not profile.is_steady or not len(profile.changes):
            return False
        # Each change, the row before it, and the one before that, which shows the direction.
        rows = np.maximum(0, profile.changes[:1000] - np.arange(3)[:, None])
        rows = rows if self.order is None else self.order[rows]
        sources = [self.table.numbers(at, rows.ravel()).reshape(3, -1) for at in self.counters]
        if self.clock is not None:
            sources.append(self.clock.ticks[rows])
        for after, before, earlier in sources:
            forward = np.mean(before >= earlier) >= 0.5
            if np.mean(after < before if forward else after > before) >= 0.9:
                return True
        return False

    def _find_label(self) -> None:
        table = self.table
        roles = self.roles
        if self.labels is None and seeks_label(self.options):
            roles.label = self._choose_label()
            if roles.label is not None:
                self.free.remove(roles.label)
        if roles.label is not None:
            self.labels = table.coded(roles.label)
        elif self.labels is None:
            self.labels = self.folders
        for column in list(self.free):
            name = self.hint(column)
            surely_label = bool({"label", "labels", "class", "target"} & set(names.words(name)))
            if names.role_of(name) == "label" and (surely_label or not self._is_amount(column)):
                self._leave_out(column, "not the label")

    def _choose_label(self) -> int | None:
        table = self.table
        named = named_labels(table, self.free)
        if len(named) == 1 and (
            fold(self.hint(named[0])) == "label" or not self._is_amount(named[0])
        ):
            return named[0]
        if self.options.roles:
            return None
        if self.folders is not None and not named:
            return None
        texts = [
            column
            for column in self.free
            if table.kinds[column] in ("text", "switch") and repeats(table, column, len(table) - 1)
        ]
        suspects = [] if self.picked else self._label_like()
        if len(named) > 1:
            raise which_label(table, named)
        if len(texts) == 1 and not named:
            profile = self.profile(texts[0])
            suspects = [at for at in suspects if not self.profile(at).follows(profile)]
            if not suspects and not self._names_subjects(texts[0]):
                return texts[0]
        candidates = sorted({*named, *texts, *suspects})
        if candidates:
            raise which_label(table, candidates)
        return None

    def _is_amount(self, column: int) -> bool:
        """Whether a column holds a measured amount, such as a count of movements."""
        if self.table.kinds[column] != "number":
            return False
        profile = self.profile(column)
        many = len(profile.levels) > 10 and 10 * len(profile.changes) > profile.length
        return many or holds_readings(self.table, column)

    def _names_subjects(self, column: int) -> bool:
        """Whether text such as P1, P2, P3 is as likely to be subjects as classes."""
        values = self.table.coded(column).values
        if names.hints_at_label(self.hint(column)) or len(values) < 3:
            return False
        return self.profile(column).never_returns and names.are_numbered_ids(values.tolist())

    def _label_like(self) -> list[int]:
        """The numeric columns that could be the label, if any of them is likely to be."""
        numeric = [column for column in self.free if self.table.kinds[column] == "number"]
        most = min(_MOST_CLASSES, max(2, len(self.table) / 2))
        whole = [column for column in numeric if self.profile(column).is_whole]
        few = [column for column in whole if len(self.profile(column).levels) <= most]
        candidates = []
        likely = False
        for column in few:
            profile = self.profile(column)
            name = self.hint(column)
            hinted = names.hints_at_label(name) and name.lower() != "y"
            at_end = column in (numeric[0], numeric[-1])
            if len(profile.levels) < 2 and not (
                profile.is_binary and (hinted or column == numeric[-1])
            ):
                continue
            if not hinted and len(profile.levels) > 2 and self._is_id(column):
                continue
            is_sensor = names.hints_at_sensor(name)
            # Where most columns are small whole numbers, those are what the sensors give.
            stands_out = 2 * len(few) <= len(numeric) + len(self.counters)
            keeps_values = profile.is_steady and not is_sensor and len(few) < len(numeric)
            if hinted or (at_end and stands_out) or keeps_values:
                likely = True
                candidates.append(column)
            elif profile.is_steady:
                candidates.append(column)
        return candidates if likely else []

    def _is_id(self, column: int) -> bool:
        """Whether a column surely separates recordings, whatever its name."""
        profile = self.profile(column)
        if not profile.is_whole or not profile.never_returns:
            return False
        return self._restarts_time(column) or self._stands_before_text(column)

    def _stands_before_text(self, column: int) -> bool:
        """Whether it is the first column, with text or dates after it and so before the sensors."""
        following = self.table.kinds[column + 1 : column + 2]
        return column == self._first_column() and following in (["text"], ["time"])

    def _judge_steady_columns(self) -> None:
        """Copies of the label, second flags, and IDs under unknown names."""
        label = None if self.labels is None else Profile.of_codes(self.labels.codes, self.order)
        for column in list(self.free):
            profile = self.profile(column)
            if profile.is_text and not repeats(self.table, column, len(self.table) / 2):
                continue
            if self._copies_target(column) or (label and profile.follows(label)):
                self._leave_out(column, "follows the label")
            elif profile.is_steady and profile.is_text:
                self._judge_text(column)
            elif profile.is_steady:
                self._judge_numbers(column, label)
            elif names.hints_at_flag(self.hint(column)) and profile.is_binary:
                self._leave_out(column, "a second flag")

    def _copies_target(self, column: int) -> bool:
        if self.roles.target is None:
            return False
        target = self.profile(self.roles.target)
        return np.array_equal(self.profile(column).head, target.head, equal_nan=True)

    def _seeks_group(self) -> bool:
        """Whether no column is yet known to name the person or the machine."""
        ranks = [names.id_rank(self.hint(column)) for column in self.ids]
        return self.options.group is None and min(ranks, default=3) >= 2

    def _judge_text(self, column: int) -> None:
        profile = self.profile(column)
        coded = self.table.coded(column)
        if not self._seeks_group() or coded.first_missing() is not None:
            return
        if names.hints_at_label(self.hint(column)):
            return
        if len(self.key_changes):
            is_id = profile.changes_only_at(self.key_changes) and self._spans_recordings(profile)
            is_id = is_id and (len(profile.levels) > 2 or profile.never_returns)
        else:
            is_id = profile.never_returns or self._restarts_time(column)
        if is_id or (profile.never_returns and names.are_numbered_ids(coded.values.tolist())):
            self._leave_out(column, "ID")
            self.ids.append(column)

    def _spans_recordings(self, profile: Profile) -> bool:
        return 2 * len(profile.levels) <= len(self.key_changes) + 1

    def _judge_numbers(self, column: int, label: Profile | None) -> None:
        profile = self.profile(column)
        name = self.hint(column)
        is_sensor = names.hints_at_sensor(name)
        if profile.is_whole and names.hints_at_flag(name) and len(profile.levels) <= _MOST_CLASSES:
            self._leave_out(column, "a second flag")
        elif is_sensor:
            return
        elif label and profile.marks_changes_of(label):
            self._leave_out(column, "follows the label")
        elif len(self.key_changes) and profile.changes_only_at(self.key_changes):
            self._judge_static(column)
        elif not profile.is_whole:
            return
        elif len(profile.levels) == 1:
            if self._stands_before_text(column):
                self._leave_out(column, "ID")
            elif label and self._may_be_flag(profile, label):
                self._leave_out(column, "a second flag")
        elif self._is_id(column) or self._restarts_time(column):
            self._leave_out(column, "ID")
            if self.options.group is None:
                self.ids.append(column)
        elif self._may_be_id(profile, label):
            self._leave_out(column, "ID")
            if self._seeks_group():
                self.doubts[column] = [self._option("group", column)]
            elif self.options.group is not False:
                self.doubts[column] = []
        elif label and (profile.nearly_follows(label) or self._may_be_flag(profile, label)):
            self._leave_out(column, "a second flag")
            self.doubts[column] = []

    def _judge_static(self, column: int) -> None:
        """A column such as `age`, which tells the recordings apart and nothing of their course."""
        profile = self.profile(column)
        self._leave_out(column, "constant within each recording")
        if not (profile.is_whole and self._spans_recordings(profile) and self._seeks_group()):
            return
        # Beside a plain `id`, which may well name the subject, it must be coarser and no flag.
        plain = [at for at in self.ids if names.id_rank(self.hint(at)) == 2]
        is_coarser = all(2 < len(profile.levels) < len(self.table.coded(at).values) for at in plain)
        if is_coarser and self.ids and not self.picked:
            options = either([self._option("group", at) for at in (column, self.ids[0])])
            question = f"does {self.table.name(column)!r} name the person or the machine? Pass "
            raise self.table.ask(question, options, ".")

    def _may_be_id(self, profile: Profile, label: Profile | None) -> bool:
        if profile.is_binary:
            return label is not None and profile.never_returns
        if profile.never_returns or profile.counts_runs:
            return True
        return bool(label and profile.changes_only_at(label.changes))

    def _may_be_flag(self, profile: Profile, label: Profile) -> bool:
        """Whether it is 0 or 1 beside a label of 0 or 1, and changes as seldom."""
        assert self.labels is not None
        label_is_flag = set(self.labels.values.tolist()) <= {0, 1, "true", "false"}
        seldom = len(profile.changes) <= 3 * len(label.changes) + 2
        return profile.is_binary and label_is_flag and seldom

    def _choose_group(self) -> None:
        roles = self.roles
        if self.ids:
            roles.group, *others = choose_group(self.table, self.ids, self.labels)
            roles.keys += others
        elif names_column(self.options.group) and self.options.roles:
            remembered = (
                self.table.header.matches(key) for key in self.options.roles.get("keys", [])
            )
            roles.keys += [found[0] for found in remembered if found and found[0] != roles.group]

    def _choose_sensors(self) -> None:
        table = self.table
        roles = self.roles
        for column in list(self.free):
            if table.kinds[column] == "text":
                self._leave_out(column, "text")
            elif self.picked:
                self._leave_out(column, "not picked")
        if self.picked:
            return
        if not self.free:
            # A log must have a sensor, so those that only look like something else are read.
            reasons = ("counts the rows", "follows the label", "constant within each recording")
            unsure = [at for at, reason in roles.left_out.items() if reason in reasons]
            self.free = sorted(at for at in {*unsure, *self.doubts} if table.kinds[at] != "text")
            self.doubts = {}
            if self.free:
                table.notes.append(
                    "no column looks like a sensor, so all the numeric ones are read"
                )
        if not self.free:
            raise table.fault(
                None, "found no column of readings. Name them with ", Option("columns"), "."
            )
        if self.doubts:
            raise self._ask_about_doubts()
        roles.columns = self.free

    def _ask_about_doubts(self) -> ValueError:
        table = self.table
        reference = table.header.reference
        reasons = {"ID": "an ID", "keeps rising": "a counter", "a second flag": "a second flag"}
        doubts = [
            f"{table.name(column)!r} a sensor or {reasons[self.roles.left_out[column]]}"
            for column in self.doubts
        ]
        others = [option for options in self.doubts.values() for option in options]
        parts: list[str | Option] = [f"is {listed(doubts)}? Pass "]
        parts += [Option("columns", [reference(at) for at in sorted([*self.free, *self.doubts])])]
        parts += [" to read it, or ", Option("columns", [reference(at) for at in self.free])]
        parts += [" to leave it out"]
        if others:
            parts += [", or ", either(others)]
        return table.ask(*parts, ".")
