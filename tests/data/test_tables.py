"""One row for each series: a file as people save it gives the clean file's arrays, or a message."""

import csv
import io
import re

import numpy as np
import openpyxl
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fusiongaf.data import load, text

NAN = np.nan
X = np.array(
    [[101325.001, -2.5, 3, 4.25], [0.5, NAN, 1234.5, 8], [9, 10.75, NAN, NAN], [1e-7, 2, 5.5, -4]]
)
Y = ["walk", "sit down", "walk", "None"]


def table(separator=",", number=repr, missing="", header=True, end="\n", **dialect):
    stream = io.StringIO()
    writer = csv.writer(stream, delimiter=separator, lineterminator=end, **dialect)
    writer.writerows([["label", "t0", "t1", "t2", "t3"]] * header)
    for label, series in zip(Y, X.tolist(), strict=True):
        writer.writerow(
            [label, *(missing if np.isnan(value) else number(value) for value in series)]
        )
    return stream.getvalue()


def grouped(thousands, decimal):
    return lambda value: f"{value:,.7f}".translate({ord(","): thousands, ord("."): decimal})


FORMS = {
    "clean": table(),
    "semicolons": table(";"),
    "tabs": table("\t"),
    "bars": table("|"),
    "decimal commas": table(";", lambda value: repr(value).replace(".", ",")),
    "quoted decimal commas": table(",", lambda value: repr(value).replace(".", ",")),
    "thousands commas": table(number=grouped(",", ".")),
    "thousands points": table(";", grouped(".", ",")),
    "thousands spaces": table(";", grouped("\u00a0", ",")),
    "exponents": table(number=lambda value: f"{value:.17E}"),
    "minus signs": table().replace("-2", "−2"),
    "byte-order mark": "\ufeff" + table(),
    "windows": table(end="\r\n"),
    "old mac": table(end="\r"),
    "no last line end": table().rstrip(),
    "blank rows": "\n" + table(end="\n\n") + "  \n,,,,\n",
    "all quoted": table(quoting=csv.QUOTE_ALL),
    "spaces": table().replace(",", " , "),
    "trailing separator": table(end=",\n"),
    "short rows": table().replace(",,\n", "\n"),
    "title": "Trial 7, left wrist\n\n" + table(),
    "title with commas": "Trial 7, room 2, 2024\n" + table(),
    "details": "Exported,2024-01-31\nRate,50\n# 4 series\n" + table(),
    "long preamble": "".join(f"Setting {number},on\n" for number in range(80)) + table(),
    "separator line": "sep=;\n" + table(";"),
    "units": table().replace("t3\n", "t3\n,Pa,Pa,Pa,Pa\n"),
    "commented header": "# " + table(),
    "numbers as names": table().replace("t0,t1,t2,t3", "0,1,2,3"),
    "wavelengths as names": table().replace("t0,t1,t2,t3", "400.5,401,403.1,410"),
    "dates as names": table().replace("t0,t1,t2,t3", "2024-01-01,2024-01-02,2024-01-03,2024-01-04"),
    "label by another name": table().replace("label", "Species"),
    "index": "".join(
        f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(table().splitlines())
    ),
    "extra columns": table(end=",ok,0.5\n").replace("t3,ok,0.5", "t3,Remarks,weight"),
    "columns reversed": "".join(
        ",".join(line.split(",")[::-1]) + "\n" for line in table().splitlines()
    ),
    **{
        f"missing as {word}": table(missing=word)
        for word in ("NaN", "NA", "n/a", "?", "null", "-", "#DIV/0!")
    },
}


@pytest.mark.parametrize("block", [16, 1 << 20])
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_arrays(read, monkeypatch, form, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    split = read(FORMS[form])
    assert_array_equal(split.X, X[:, None])
    assert split.y.tolist() == Y


@pytest.mark.parametrize("before", ["", "\ufeff", "Results\t\t\n\n", "# made on 2024-01-31\n"])
@pytest.mark.parametrize("separator", ["\t", ";", ","])
def test_tsv_has_no_header_and_the_label_first(read, before, separator):
    split = read(before + table(separator, header=False), "data.tsv")
    assert_array_equal(split.X, X[:, None])
    assert split.y.tolist() == Y


@settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    rows=st.lists(
        st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=9),
        min_size=1,
    ),
    separator=st.sampled_from(["\t", ",", ";", "  "]),
)
def test_any_floats_come_back_exactly(read, rows, separator):
    lines = [
        separator.join([str(index % 3 - 1), *map(repr, row)]) for index, row in enumerate(rows)
    ]
    split = read("\n".join(lines), "set_TRAIN.txt", header=False, decimal=".")
    longest = max(map(len, rows))
    assert_array_equal(split.X[:, 0], [row + [NAN] * (longest - len(row)) for row in rows])
    assert split.y.tolist() == [index % 3 - 1 for index in range(len(rows))]


def test_a_row_far_down_may_be_the_longest(read):
    split = read("1\t0.5\t0.7\n" * 300 + "2\t1\t2\t3\n", "set_TRAIN.tsv")
    assert_array_equal(split.X[[0, -1], 0], [[0.5, 0.7, NAN], [1, 2, 3]])


def test_decimal_commas_that_begin_far_down(read):
    assert read("label;t0;t1\n" + "a;0;0\n" * 300 + "b;1,5;2\n").X[-1].tolist() == [[1.5, 2]]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["-1", "1", "7"], [-1, 1, 7]),
        (["1.0000000e+00", "1", "2.0"], [1, 1, 2]),
        (["0.5", "1.5", "0.5"], [0.5, 1.5, 0.5]),
        (["007", "7", "07"], ["007", "7", "07"]),
        (["1.1", "1.10", "1.1"], ["1.1", "1.10", "1.1"]),
        (
            ["9007199254740993", "9007199254740992", "1"],
            ["9007199254740993", "9007199254740992", "1"],
        ),
        (["#1", "#2", "NA"], ["#1", "#2", "NA"]),
        (["run", " Cafe\u0301 ", "Café"], ["run", "Café", "Café"]),
        (["1", "2", "other"], ["1", "2", "other"]),
    ],
)
def test_labels_come_back_as_written(read, cells, labels):
    y = read("".join(f"{cell}\t0.1\t0.7\t0.2\n" for cell in cells), "set_TRAIN.tsv").y.tolist()
    assert y == labels
    assert type(y[0]) is type(labels[0])


def test_what_is_left_out_is_noted(read):
    split = read(
        "My trial\nid,subject,t0,t1,t2,class,note\n"
        "1,ann,1,2,4,a,x\n2,ann,4,5,7,A,y\n3,bob,7,8,1,b,z\n"
    )
    assert split.groups.tolist() == ["ann", "ann", "bob"]
    assert set(split.notes) == {
        "line 1 is not data: 'My trial'",
        "labels from class",
        "in class, 'A' and 'a' count as two",
        "groups from subject",
        "columns left out (ID): id",
        "columns left out (text): note",
    }


def test_a_header_that_counts_the_columns(read):
    split = read("0,1,2,3,4,5,species\n" + "0.5,1,7,2,9,4,oak\n0.1,3,2,8,1,6,elm\n" * 2)
    assert split.shape == (4, 1, 6)
    assert split.y.tolist() == ["oak", "elm"] * 2


def test_a_header_of_uneven_wavelengths(read):
    split = read(
        "kind,400,402,403.5,407,408,411,412.5,420\n" + "1,0.5,0.1,0.7,0.2,0.9,0.4,0.3,0.8\n" * 2,
        label=0,
    )
    assert split.shape == (2, 1, 8)
    assert split.y.tolist() == [1, 1]


def test_totals_are_found_in_a_column_that_is_left_out(read):
    with pytest.raises(ValueError, match="line 4: 'Total' begins a row of totals"):
        read("row,t0,t1,label\n1,0.5,0.1,1\n2,0.2,0.7,2\nTotal,0.7,0.8,3\n")
    assert read("label,t0,t1\nmean,1,2\nkind,3,5\nmean,4,4\n").y.tolist() == [
        "mean",
        "kind",
        "mean",
    ]


def test_numbered_families_are_channels(read):
    split = read("x_1,z_1,x_2,z_2,label\n1,2,3,4,a\n5,6,7,8,b\n")
    assert split.channels == ["x", "z"]
    assert split.X[0].tolist() == [[1, 3], [2, 4]]


@pytest.mark.parametrize(
    "content", ["t0,t1,t2\n0.1,0.7,0.2\n0.3,0.1,0.9\n", "0.1,0.7,0.2\n0.3,0.1,0.9\n"]
)
@pytest.mark.parametrize("name", ["new.csv", "new.tsv"])
def test_a_file_may_have_no_labels(read, content, name):
    split = read(content, name)
    assert split.y is None
    assert split.X[:, 0].tolist() == [[0.1, 0.7, 0.2], [0.3, 0.1, 0.9]]


@pytest.mark.parametrize(
    ("content", "hint", "options", "first"),
    [
        ("0,1,2\n0.5,0.1,0.7\n0.3,0.9,0.2\n", "header=True", {"header": True}, [0.5, 0.1, 0.7]),
        ("0.5,0.1,0.7,1\n0.3,0.9,0.2,2\n", "label=3", {"label": -1}, [0.5, 0.1, 0.7]),
        ("1,5,3,4\n1,4,4,7\n2,3,5,3\n2,5,3,4\n", "label=0", {"label": 0}, [5, 3, 4]),
        (
            "t0,t1,t2,kind\n0.5,0.1,0.7,1\n0.3,0.9,0.2,2\n",
            "label='kind'",
            {"label": "KIND"},
            [0.5, 0.1, 0.7],
        ),
        (
            "class,target,t0,t1\na,b,1,2\n",
            "label='class' or label='target'",
            {"label": "target"},
            [1, 2],
        ),
        ('label,t0,t1\na,"1,234",7\n', "decimal=", {"decimal": "."}, [1234, 7]),
        ("label;t0;t1\na;1.234;7\nb;950;8\n", "decimal=", {"decimal": ","}, [1234, 7]),
        ("time,x,z\n0,0.5,0.7\n1,0.1,0.2\n", "window=", {"columns": ["z", "x"]}, [0.7, 0.5]),
        (
            "label,t0,t1\nCafé,1,2\n".encode("cp1252"),
            "line 2: the text is not UTF-8",
            {"encoding": "cp1252"},
            [1, 2],
        ),
        (
            "label\tt0\tt1\r\na\t1\t2\r\n".encode("utf-16"),
            "encoding=",
            {"encoding": "utf-16"},
            [1, 2],
        ),
        ("1,2,7,1,5\nlabel,t0,t1\na,1,2\n", "line", {"skip": 1}, [1, 2]),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(read, content, hint, options, first):
    with pytest.raises(ValueError, match=re.escape(hint)):
        read(content)
    assert read(content, **options).X[0, 0].tolist() == first


@pytest.mark.parametrize("block", [64, 1 << 20])
@pytest.mark.parametrize("before", [2, 100])
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,1,oops", "in 't1', 'oops' is not a number"),
        ("a,1,inf", "in 't1', a value is infinite"),
        ("a,1,2,3", "expected 3 fields, found 4"),
        (",1,2", r"the label \(label\) is missing"),
        ("a,,", "this row has no values"),
        ("label,t0,t1", "in 't0', 't0' is not a number"),
        ('"a,1,2\nb,1,2\nb",1,2', "the quotes do not pair up"),
        ('"a,1,2\nb,1,2', "the quotes do not pair up"),
        ("Total,10,20", "'Total' begins a row of totals"),
    ],
)
def test_a_broken_file_names_its_path_and_line(read, monkeypatch, line, message, before, block):
    monkeypatch.setattr(text, "BLOCK_BYTES", block)
    with pytest.raises(ValueError, match=rf"data\.csv, line {before + 3}: {message}"):
        read("label,t0,t1\n\n" + "b,0.5,0.25\n" * before + line + "\n")


@pytest.mark.parametrize("cell", ["(1.5)", "1.5-", "1.5V", "12 kg", "50%"])
def test_a_column_of_near_numbers_is_refused_and_not_dropped(read, cell):
    with pytest.raises(ValueError, match="line 2: in 't1'"):
        read("label,t0,t1,t2\n" + f"a,1,{cell},2\n" * 3)


def test_a_quoted_cell_may_span_lines_and_blocks(read, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_BYTES", 4)
    assert read('label,t0,t1\n"a\nb",1,2\n"c, ""d""",3,4\n').y.tolist() == ["a\nb", 'c, "d"']


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "the file is empty"),
        ("label,t0,t1\n", {}, "no row of numbers"),
        (table(), {"label": "lable"}, "Did you mean 'label'"),
        (table(), {"label": 0, "columns": ["label", "t0"]}, "names the label"),
        (table(), {"step": 2}, "needs window="),
        (table(), {"window": 2.5}, "whole number"),
        (table(), {"header": 0}, "True or False"),
        (table(), {"sheet": "a"}, "sheet= does not apply"),
        (table(), {"encoding": "klingon"}, "unknown encoding"),
    ],
)
def test_bad_requests(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **options)


def test_parquet(tmp_path):
    columns = {f"t{step}": X[:, step] for step in range(4)}
    pl.DataFrame(columns | {"label": Y, "tags": [[1]] * 4}).write_parquet(tmp_path / "a[1].parquet")
    split = load(tmp_path / "a[1].parquet").train
    assert_array_equal(split.X, X[:, None])
    assert split.y.tolist() == Y


def test_a_workbook_with_a_title_a_margin_and_other_sheets(tmp_path):
    book = openpyxl.Workbook()
    path = tmp_path / "book.xlsx"
    book.active.append(["Read me"])
    sheet = book.create_sheet("Data")
    for row in (["Trial"], [], ["label", "t0", "t1", "t2", "t3"]):
        sheet.append([None, *row])
    for label, series in zip(Y, X.tolist(), strict=True):
        sheet.append([None, label, *(None if np.isnan(value) else value for value in series)])
    book.save(path)
    split = load(path).train
    assert_array_equal(split.X, X[:, None])
    assert split.y.tolist() == Y

    book.copy_worksheet(sheet)["D5"] = "oops"
    book.save(path)
    with pytest.raises(ValueError, match="Pass sheet="):
        load(path)
    with pytest.raises(ValueError, match="sheet 'Data Copy', line 5: in 't1'"):
        load(path, sheet="Data Copy")


@pytest.mark.parametrize(
    "suffix", ["parquet", "xlsx", "npy", "npz", "zip", "ts", "arff", "csv", "png"]
)
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04\xff\xfe" * 9, b"<html>Not found</html>"])
def test_a_file_that_is_not_what_it_says(read, suffix, content):
    with pytest.raises(ValueError, match=rf"junk\.{suffix}"):
        read(content, f"junk.{suffix}")
