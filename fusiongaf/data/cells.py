"""Cells of text to numbers and labels, however they are spelled."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np
import polars as pl

from fusiongaf.data.errors import either
from fusiongaf.options.messages import Message, Option, as_message

MISSING = frozenset(
    {"", "?", "-", "--", "---", "–", "—", ".", "nan", "-nan", "na", "n/a", "n.a.", "<na>"}
    | {"null", "none", "nil", "\\n", "missing"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"}
)
INFINITE = "a value is infinite. Leave it blank if it is missing."

# "None", "NA" and "-" can each be the name of a class.
_NO_LABEL = {"", "?", "nan", "n/a", "#n/a", "<na>"}
_FEW_CELLS = 2048  # Up to here, Python is quicker than the fixed cost of calls to Polars.
_NUMBER = re.compile(
    r"[-+−]?(?:(?:\d+|\d{1,3}(?:[,.'’\s]\d{3})+)(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
)
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 1,234 or 1.234
_TOTAL = re.compile(r"(grand )?totals?:?|sum|summe|average|mean", re.IGNORECASE)
_NUMERIC_LABEL = re.compile(r"[-+]?(0|[1-9]\d{0,14})([.,]\d*)?([eE][-+]?\d+)?")


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.lower() in MISSING


def decimal_mark(columns: Sequence[Sequence[str]], separator: str = "") -> str | None:
    """The decimal mark that these columns of numbers use, or None if they show none."""
    ambiguous: list[tuple[str, Sequence[str]]] = []
    for column in columns:
        joined = "".join(column)
        if "." not in joined and "," not in joined:
            continue
        for cell in column:
            if not ("." in cell or "," in cell) or not is_number(cell):
                continue
            if _AMBIGUOUS_NUMBER.fullmatch(cell):
                ambiguous.append((cell, column))
                continue
            last, other = (".", ",") if cell.rfind(".") > cell.rfind(",") else (",", ".")
            return last if cell.count(last) == 1 else other
    for cell, column in ambiguous:
        # 1.234 beside 950 is likely to be above a thousand.
        beside_hundreds = any(len(other) == 3 and other.isdecimal() for other in column)
        if "," in cell:
            in_doubt = separator != ";" or beside_hundreds
        else:
            in_doubt = separator != "," and beside_hundreds
        if in_doubt:
            question = f"does {cell!r} mark thousands or decimals? Name the decimal mark: "
            marks = either([Option("decimal", "."), Option("decimal", ",")])
            raise ValueError(Message(question, marks, ".", kind="ambiguous"))
    if not ambiguous:
        return None
    return "," if "," in ambiguous[0][0] else "."


def to_numbers(cells: pl.Series, decimal: str | None) -> tuple[np.ndarray, np.ndarray]:
    """Read text as float64. Also return the positions of the cells that cannot be read.

    Those cells and the missing ones become NaN. `why_unreadable` gives the reason for one.
    """
    plain = cells
    if decimal == ",":
        # A point then marks thousands, so the plain cast must fail on it.
        plain = cells.str.replace(".", "x", literal=True).str.replace(",", ".", literal=True)
    numbers = plain.cast(pl.Float64, strict=False)
    values = numbers.to_numpy(writable=True)
    if numbers.null_count() == cells.null_count():
        return values, np.empty(0, np.int64)

    odd = (numbers.is_null() & cells.is_not_null()).arg_true()
    text = cells.gather(odd).str.normalize("NFKC").str.strip_chars()
    text = text.str.replace("−", "-", literal=True)
    commas = text.str.contains(",", literal=True)
    if decimal is None and commas.any():
        try:
            decimal = decimal_mark([text.filter(commas).head(1000).to_list()])
        except ValueError:
            text = text.set(commas, "ambiguous")
    numbers = pl.DataFrame({"text": text}).select(_parse_odd(decimal or ".")).to_series()
    values[odd.to_numpy()] = numbers.to_numpy()
    return values, odd.filter(numbers.is_null()).to_numpy().astype(np.int64)


def why_unreadable(cell: str, decimal: str | None) -> str:
    """Why `to_numbers` could not read this cell."""
    if decimal is None:
        try:
            decimal_mark([[cell.strip()]])
        except ValueError as error:
            return as_message(error)
    return describe_totals(cell) or f"{cell.strip()[:40]!r} is not a number."


def describe_totals(cell: str) -> str | None:
    """The message for a cell such as "Total", or None for any other."""
    if _TOTAL.fullmatch(cell.strip()):
        return f"{cell.strip()!r} begins a row of totals. Remove it."
    return None


def _parse_odd(decimal: str) -> pl.Expr:
    """Read words for a missing value, true and false, and numbers with thousands marks."""
    text = pl.col("text")
    lower = text.str.to_lowercase()
    thousands = r"[,'’ ]" if decimal == "." else r"[.'’ ]"
    grouped = text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}({thousands}\d{{3}})+([{decimal}]\d*)?$")
    digits = (
        pl.when(grouped)
        .then(text.str.replace_all(thousands, ""))
        .when(~text.str.contains(thousands))
        .then(text)
    )
    return (
        pl.when(lower.is_in(list(MISSING)))
        .then(np.nan)
        .when(lower.is_in(["true", "false"]))
        .then((lower == "true").cast(pl.Float64))
        .otherwise(digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False))
    )


def to_labels(spellings: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Labels as the file has them, and a mask of the missing ones.

    They are numbers if all of them are, and whole if all are, so 1, 1.0 and 1e+00 are one class.
    Codes such as 007, and those too long for a float to keep, stay text.
    """
    cells = [unicodedata.normalize("NFC", cell.strip()) for cell in spellings]
    missing = np.array([is_missing(cell) for cell in cells])
    present = [
        unicodedata.normalize("NFKC", cell).replace("−", "-")
        for cell in cells
        if not is_missing(cell)
    ]
    if present and all(map(_NUMERIC_LABEL.fullmatch, present)):
        numbers = np.zeros(len(cells))
        numbers[~missing] = [float(cell.replace(",", ".")) for cell in present]
        if (np.abs(numbers) < 2**53).all():
            if (numbers % 1 == 0).all():
                return numbers.astype(np.int64), missing
            if len(set(numbers[~missing])) == len(set(present)):  # 1.1 and 1.10 are two codes.
                return numbers, missing
    return np.array(cells), np.array([cell.lower() in _NO_LABEL for cell in cells])


def factorize(cells: pl.Series) -> tuple[list[str], np.ndarray]:
    """A column's distinct cells as text, and each row's position among them."""
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    if len(cells) <= _FEW_CELLS:
        return _factorize_in_python(cells)
    # Only the first cell of each run of equal ones is looked up.
    physical = cells.to_physical()
    changed = physical.ne_missing(physical.shift()).to_numpy(writable=True)
    changed[0] = True
    heads = np.flatnonzero(changed)
    runs = cells.gather(heads)
    if len(runs) <= 8 * _FEW_CELLS:
        spellings, codes = _factorize_in_python(runs)
    else:
        physical = runs.to_physical()
        firsts = physical.arg_unique()
        spellings = runs.gather(firsts).cast(pl.String).fill_null("").to_list()
        positions = np.arange(len(firsts), dtype=np.min_scalar_type(len(firsts)))
        codes = physical.replace_strict(physical.gather(firsts), pl.Series(positions)).to_numpy()
    return spellings, np.repeat(codes, np.diff(heads, append=len(cells)))


def _factorize_in_python(cells: pl.Series) -> tuple[list[str], np.ndarray]:
    spelled = (cells if cells.dtype == pl.String else cells.cast(pl.String)).to_list()
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(spelled))}
    codes = np.fromiter(map(positions.__getitem__, spelled), np.min_scalar_type(len(positions)))
    return [cell or "" for cell in positions], codes
