"""A table to a Split: one series for each row, or windows over the rows."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fusiongaf.data.cells import Categories, to_labels
from fusiongaf.data.dataset import Split
from fusiongaf.data.gaps import join_padded, lengths_of
from fusiongaf.data.options import Options
from fusiongaf.data.tables.names import hints_at, numbered, odd_ones
from fusiongaf.data.tables.roles import Roles, assign, which_label
from fusiongaf.data.tables.table import Block, Table, name_of
from fusiongaf.data.tables.times import Times
from fusiongaf.data.windowing import Coded, cut
from fusiongaf.messages import Message, Option

_MOST_CATEGORIES = 100_000
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|average|mean", re.IGNORECASE)


def read_table(table: Table, options: Options, default_label: int | None = None) -> Split:
    """`default_label` is where the format keeps its label: 0 for a first column with no header, −1 for the last."""
    return _Reading(table, options, assign(table, options, default_label)).split()


class _Reading:
    def __init__(self, table: Table, options: Options, roles: Roles) -> None:
        self.table, self.options, self.roles = table, options, roles
        self.notes = list(table.notes)
        columns = (roles.label, roles.group, *roles.ids, *roles.texts)
        self.categories = {column: Categories() for column in columns if column is not None}

    def split(self) -> Split:
        split = self._windows() if self.options.window else self._series()
        reasons: dict[str, list[str]] = {}
        for column, reason in sorted(self.roles.left_out.items()):
            reasons.setdefault(reason, []).append(name_of(self.table, column))
        for reason, names in reasons.items():
            more = f" and {len(names) - 20} more" if len(names) > 20 else ""
            self.notes.append(f"columns left out ({reason}): {', '.join(names[:20])}{more}")
        return replace(split, notes=(*self.notes, *split.notes))

    def _series(self) -> Split:
        channels, strays = self._arrange_steps()
        values, lines = [], []
        for block in self._blocks(ragged=True):
            values.append(block.values)
            lines.append(block.lines)
        rows = join_padded(values)
        self._refuse_long(*rows.shape)
        X = rows.reshape(len(rows), len(channels) or 1, -1)
        lengths = lengths_of(X)
        if not lengths.all():
            raise self.table.fault(np.concatenate(lines)[lengths.argmin()], "this row has no values.")
        labels, keys = self._labels(rows, strays), self._keys(len(rows) - 1)
        y, groups = (coded.values[coded.codes] if coded else None for coded in (labels, keys[0] if keys else None))
        return Split(np.ascontiguousarray(X[:, :, : lengths.max()]), y, groups, channels)

    def _refuse_long(self, rows: int, width: int) -> None:
        """A recording read without `window` would pass for many short series, with its sensors as their steps."""
        if self.options.columns or width >= 64:
            return
        names = [self.table.names[column] for column in self.roles.values] if self.table.names else []
        sensors = len({re.sub(r"[\d.,-]", "", name) for name in names}) > max(1, width // 4)
        tall, timed = rows >= 100 and width < 12, bool(self.roles.times)
        if width == 1 or (timed and (sensors or tall)) or (tall and sensors):
            raise self.table.fault(
                None,
                Message("this looks like one row for each time step. Pass ", Option("window"), " to cut it into series, or, if each row is a series, name its steps with ", Option("columns"), "."),
            )

    def _arrange_steps(self) -> tuple[list[str], list[int]]:
        """Order a wide table's columns by channel and step. Return the channels' names, and the columns of no step."""
        table, roles = self.table, self.roles
        names = [table.names[column] for column in roles.values] if table.names else []
        strays = [] if self.options.columns else [roles.values[position] for position in odd_ones(names)]
        if strays:
            roles.left_out |= dict.fromkeys(strays, "not a time step")
            roles.values = [column for column in roles.values if column not in strays]
            names = [name_of(table, column) for column in roles.values]

        families = {stem: sorted(members) for stem, members in numbered(names).items()}
        steps = {tuple(number for number, _ in members) for members in families.values()}
        regular = len(steps) == 1 and sum(map(len, families.values())) == len(names)
        counted = regular and (first := next(iter(steps)))[0] <= 1 and first == tuple(range(first[0], first[-1] + 1))
        if not counted or any(re.search(r"-$|lag", stem, re.IGNORECASE) for stem in families):
            return [], strays
        if len(families) > 1 or not self.options.columns:
            roles.values = [roles.values[position] for members in families.values() for _, position in members]
        return [stem.strip("_-.[]() ") for stem in families] if len(families) > 1 else [], strays

    def _windows(self) -> Split:
        table, roles = self.table, self.roles
        times = Times(table, roles.times) if roles.times else None
        readings = bytearray()  # Grows in place, where a list of blocks would be copied once more to join them.
        seen = np.zeros(len(roles.values), bool)
        for block in self._blocks(*times.columns if times else (), ragged=False):
            readings += np.ascontiguousarray(block.values).data
            if not seen.all():
                seen |= ~np.isnan(block.values).all(axis=0)
            if times:
                times.add(block)
        values = np.frombuffer(readings).reshape(-1, len(roles.values))
        clocks = times.clocks(self.options.dayfirst) if times else []
        labels, keys = self._labels(values, []), self._keys(len(values) / 2)

        if empty := [column for column, any_value in zip(roles.values, seen, strict=True) if not any_value]:
            if self.options.columns or not seen.any():
                raise table.fault(None, f"column {name_of(table, empty[0])!r} has no values.")
            roles.left_out |= dict.fromkeys(empty, "empty")
            values = values.compress(seen, axis=1)
        channels = [name_of(table, column) for column in roles.values if column not in empty]
        if len(set(channels)) < len(channels):
            twice = max(channels, key=channels.count)
            raise table.fault(None, f"several columns are named {twice!r}. Rename them, or pick with columns=.")
        try:
            return cut(values, self.options, labels, keys, clocks, channels)
        except ValueError as error:
            raise table.fault(None, str(error)) from None

    def _labels(self, values: np.ndarray, strays: Sequence[int]) -> Coded | None:
        table, roles = self.table, self.roles
        label = roles.label
        if label is None and self.options.label is None:
            texts = [at for at in roles.texts if at in self.categories and self._repeats(at, len(values) - 1)]
            suspects = [] if self.options.columns else [*self._whole(strays), *self._label_like(values)]
            if len(texts) > 1 or suspects:
                raise which_label(table, texts + suspects)
            label = texts[0] if texts else None
        if label is None:
            return None
        coded, blank = self._coded(label)
        if not len(coded.values):
            roles.left_out[label] = "empty"
            return None
        if blank and not self.options.window:
            message = f"the label ({name_of(table, label)}) is missing. Fill it in, or pass label=False."
            raise table.fault(blank, message)
        roles.left_out.pop(label, None)
        self.notes.append(f"labels from {name_of(table, label)}")
        return coded

    def _keys(self, most: float) -> list[Coded]:
        """The columns that group rows, the coarsest first: a split by subject keeps each subject's trials together."""
        ids = [column for column in self.roles.ids if column in self.categories and self._repeats(column, most)]
        ids.sort(key=lambda column: len(self.categories[column].spellings))
        keys: list[Coded] = []
        for column in ids if self.roles.group is None else [self.roles.group]:
            coded, blank = self._coded(column)
            name = name_of(self.table, column)
            if blank:
                raise self.table.fault(blank, f"the group ({name}) is missing. Fill it in, or pass group=False.")
            if not keys:
                self.roles.left_out.pop(column, None)
                self.notes.append(f"groups from {name}")
            keys.append(coded)
        return keys

    def _coded(self, column: int) -> tuple[Coded, int | None]:
        """A column's values, and the first line at which one is missing."""
        categories = self.categories[column]
        labels, missing = to_labels(list(categories.spellings))
        blank = categories.first_lines[missing.argmax()] if missing.any() else None
        coded = Coded.of(labels, missing, categories.codes())
        alike: dict[str, str] = {}
        for value in coded.values.tolist() if coded.values.dtype.kind == "U" else ():
            key = unicodedata.normalize("NFKC", value).casefold().rstrip(".")
            if alike.setdefault(key, value) != value:
                self.notes.append(f"in {name_of(self.table, column)}, {alike[key]!r} and {value!r} count as two")
        return coded, blank

    def _repeats(self, column: int, most: float) -> bool:
        """Whether a column has several distinct values, and no more than `most`."""
        return 1 < sum(bool(cell.strip()) for cell in self.categories[column].spellings) <= most

    def _whole(self, columns: Sequence[int]) -> list[int]:
        return [at for at in columns if all(re.fullmatch(r"-?\d+([.,]0*)?", cell) for cell in self.table.sample[at])]

    def _label_like(self, values: np.ndarray) -> list[int]:
        """Value columns that, unlike most, hold a few whole numbers, and are at an end or named like a label."""
        table, columns = self.table, self.roles.values
        if table.names and not self.options.window and numbered([table.names[at] for at in columns]):
            return []
        sample = values[:: max(1, len(values) // 2000), : len(columns)]
        ordered = np.sort(sample, axis=0)
        distinct = 1 + (np.diff(ordered, axis=0) > 0).sum(axis=0)
        few = (sample % 1 == 0).all(axis=0) & (distinct <= min(100, max(2, len(sample) / 2)))
        if 2 * few.sum() > len(few):
            return []
        return [
            columns[position]
            for position in np.flatnonzero(few & (distinct > 1))
            if position in (0, len(columns) - 1) or hints_at("label", name_of(table, columns[position]))
        ]

    def _blocks(self, *also: int, ragged: bool) -> Iterator[Block]:
        """The table's blocks, with their text gathered in `categories`, and `also` these columns as text."""
        roles = self.roles
        texts = [*self.categories, *also, *({0} & roles.left_out.keys())]
        for block in self.table.blocks(roles.values, texts, ragged=ragged):
            for column, categories in list(self.categories.items()):
                categories.add(block.texts[column], block.lines)
                unique = len(categories.spellings) > max(_MOST_CATEGORIES, block.lines[-1] / 2)
                if unique and not ragged and column not in (roles.label, roles.group):
                    del self.categories[column]  # An ID for each time step would fill the memory.
            yield block
        for column in texts:
            cell, line = block.texts[column][-1] or "", block.lines[-1]
            is_class = column in self.categories and self.categories[column].first_lines[-1] < line
            if _TOTAL.fullmatch(cell.strip()) and not is_class:
                raise self.table.fault(line, f"{cell!r} begins a row of totals. Remove it.")
