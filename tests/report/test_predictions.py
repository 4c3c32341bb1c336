import csv
import datetime
import io
from types import SimpleNamespace

import numpy as np
import polars as pl

from fusiongaf.report.predictions import write_labelled_rows
from fusiongaf.report.text import csv_cell

FORMULAS = ["=1+1", "+cmd", "-1+1", "@sum", "\tx", "-1\n=2"]
HARMLESS = ["a=b", "-1.5e-3", "-1,5", "+7", "-inf", "-", "1+1"]


def written(rows):
    """The lines that `write_labelled_rows` gives, if each row is a series of its own."""
    file = io.StringIO()
    split = SimpleNamespace(to_rows=lambda values, anchor: np.array(values, object))
    answers = {"predicted_label": np.arange(len(rows)), "reason": np.full(len(rows), "")}
    write_labelled_rows(file, rows, split, answers)
    return list(csv.reader(io.StringIO(file.getvalue(), newline="")))


def test_single_cells_and_whole_columns_guard_the_same_text():
    texts = FORMULAS + HARMLESS
    expected = [f"'{text}" for text in FORMULAS] + HARMLESS
    assert [csv_cell(text) for text in texts] == expected
    header, *lines = written(pl.DataFrame({"=name": texts}))
    assert header == ["'=name", "predicted_label", "reason"]
    assert [line[0] for line in lines] == expected


def test_typed_columns_are_written_too():
    columns = {
        "number": [-2, None],
        "category": pl.Series(["=a", None], dtype=pl.Categorical),
        "list": [[1, 2], None],
        "elapsed": [datetime.timedelta(seconds=3), None],
    }
    _, full, empty = written(pl.DataFrame(columns))
    assert full == ["-2", "'=a", "[1, 2]", "0:00:03", "0", ""]
    assert empty == ["", "", "", "", "1", ""]
