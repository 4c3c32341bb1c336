"""Cells of text to numbers and labels, however they are spelled."""

import re
import unicodedata
from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

MISSING = frozenset(
    {"", "?", "-", "--", "---", "–", "—", ".", "nan", "-nan", "na", "n/a", "n.a.", "<na>", "null", "none", "nil", "\\n"}
    | {"missing", "#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
_NO_LABEL = {"", "?", "nan", "n/a", "#n/a", "<na>"}  # "None", "NA" and "-" can each be the name of a class.
_NUMBER = re.compile(r"[-+−]?(?:(?:\d+|\d{1,3}(?:[,.'’\s]\d{3})+)(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_THOUSAND = r"[-+]?[1-9]\d{0,2}%s\d{3}"  # 1,234 and 1.234 can be read two ways.


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def decimal_mark(columns: Sequence[Sequence[str]], separator: str = "") -> str | None:
    """The decimal mark that these columns of numbers use, or None if they show none."""
    doubtful: list[tuple[str, Sequence[str]]] = []
    for column in columns:
        joined = "".join(column)
        for cell in column if "." in joined or "," in joined else ():
            if ("." in cell or "," in cell) and is_number(cell):
                mark, other = (".", ",") if cell.rfind(".") > cell.rfind(",") else (",", ".")
                if not re.fullmatch(_THOUSAND % re.escape(mark), cell):
                    return mark if cell.count(mark) == 1 else other
                doubtful.append((cell, column))
    for cell, column in doubtful:
        beside_hundreds = any(len(other) == 3 and other.isdecimal() for other in column)
        if (separator != ";" or beside_hundreds) if "," in cell else (separator != "," and beside_hundreds):
            raise ValueError(f"does {cell!r} mark thousands or decimals? Name the decimal mark: decimal='.' or ','.")
    return None if not doubtful else "," if "," in doubtful[0][0] else "."


def to_numbers(cells: pl.Series, decimal: str | None, fault_at: Callable[[int, str], ValueError]) -> np.ndarray:
    """Read cells as float64, with NaN for the missing ones. `fault_at(index, message)` says where a bad cell is."""
    plain = cells
    if decimal == ",":
        plain = cells.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    values = numbers.to_numpy(writable=True)
    if numbers.null_count() > cells.null_count():
        odd = (numbers.is_null() & cells.is_not_null()).arg_true()
        text = cells.gather(odd).str.normalize("NFKC").str.strip_chars().str.replace("−", "-", literal=True)
        if decimal is None and (commas := text.str.contains(",", literal=True)).any():
            try:
                decimal = decimal_mark([text.filter(commas).head(1000).to_list()])
            except ValueError as error:
                raise fault_at(odd.filter(commas)[0], str(error)) from None
        respelled = pl.DataFrame({"text": text}).select(_respell(decimal or "."))
        numbers = respelled.to_series()
        if numbers.has_nulls():
            index = odd.filter(numbers.is_null())[0]
            raise fault_at(index, f"{cells[index].strip()[:40]!r} is not a number.")
        values[odd.to_numpy()] = numbers.to_numpy()
    if (infinite := np.isinf(values)).any():
        raise fault_at(int(infinite.argmax()), "a value is infinite. Leave it blank if it is missing.")
    return values


def _respell(decimal: str) -> pl.Expr:
    text, lower = pl.col("text"), pl.col("text").str.to_lowercase()
    thousands = r"[,'’ ]" if decimal == "." else r"[.'’ ]"
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{decimal}]\d*)?$")
    digits = pl.when(grouped).then(text.str.replace_all(thousands, "")).when(~text.str.contains(thousands)).then(text)
    return (
        pl.when(lower.is_in(list(MISSING)))
        .then(np.nan)
        .when(lower.is_in(["true", "false"]))
        .then((lower == "true").cast(pl.Float64))
        .otherwise(digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    )


def pad_rows(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Deal values into rows of the given counts, each padded with NaN to the longest."""
    if counts.min() == counts.max():
        return values.reshape(len(counts), -1)
    rows = np.full((len(counts), counts.max()), np.nan)
    rows[np.arange(counts.max()) < counts[:, None]] = values
    return rows


def to_labels(spellings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Labels as the file has them, and a mask of the missing ones.

    They are numbers if all of them are, and whole if all are, so that 1, 1.0 and 1e+00 are one class.
    Codes such as 007, and those too long for a float to keep, stay text.
    """
    cells = [unicodedata.normalize("NFC", cell.strip()) for cell in spellings]
    missing = np.array([is_missing(cell) for cell in cells])
    present = [
        unicodedata.normalize("NFKC", cell).replace("−", "-")
        for cell, absent in zip(cells, missing, strict=True)
        if not absent
    ]
    if present and all(re.fullmatch(r"[-+]?(0|[1-9]\d{0,14})([.,]\d*)?([eE][-+]?\d+)?", cell) for cell in present):
        numbers = np.zeros(len(cells))
        numbers[~missing] = [float(cell.replace(",", ".")) for cell in present]
        if (np.abs(numbers) < 2**53).all():
            if (numbers % 1 == 0).all():
                return numbers.astype(np.int64), missing
            if len(set(numbers[~missing])) == len(set(present)):  # 1.1 and 1.10 are two codes.
                return numbers, missing
    return np.array(cells), np.array([cell.lower() in _NO_LABEL for cell in cells])


class Categories:
    """A column of text, gathered block by block as a small code for each row."""

    def __init__(self) -> None:
        self.spellings: dict[str, int] = {}
        self.first_lines: list[int] = []
        self._codes: list[np.ndarray] = []

    def add(self, cells: pl.Series, lines: np.ndarray) -> None:
        runs: np.ndarray | int = 1
        if len(cells) > 4096:  # Python then sees one cell of each run of equal ones.
            heads = cells.ne_missing(cells.shift()).scatter(0, True).arg_true().to_numpy()
            cells, lines, runs = cells.gather(heads), lines[heads], np.diff(heads, append=len(cells))
        listed = (cells.fill_null("") if cells.has_nulls() else cells).to_list()
        row = 0
        for cell in dict.fromkeys(listed):
            if cell not in self.spellings:
                row = listed.index(cell, row)
                self.spellings[cell] = len(self.spellings)
                self.first_lines.append(int(lines[row]))
        codes = np.fromiter(map(self.spellings.__getitem__, listed), np.min_scalar_type(len(self.spellings)))
        self._codes.append(np.repeat(codes, runs))

    def codes(self) -> np.ndarray:
        """Each row's position in `spellings`."""
        self._codes = [np.concatenate(self._codes)]
        return self._codes[0]
