"""One row for each time step."""

import tracemalloc
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import openpyxl
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fusiongaf.data import load, prepare, text


def expected_windows(rows, window, step):
    """The slow way, from rows of (time, group, label): each window's rows, group and label."""
    found = []
    for group in sorted({row[1] for row in rows}):
        stretches = []
        for index in (index for index, row in enumerate(rows) if row[1] == group):
            if not stretches or rows[index][0] - rows[stretches[-1][-1]][0] > 2.5:
                stretches.append([])
            stretches[-1].append(index)
        for stretch in stretches:
            for start in range(0, len(stretch) - window + 1, step):
                members = stretch[start : start + window]
                found.append(
                    (
                        members,
                        group,
                        Counter(rows[index][2] for index in members).most_common(1)[0][0],
                    )
                )
    return sorted(found)


@pytest.mark.parametrize("seed", range(30))
def test_windows_match_the_slow_way(read, monkeypatch, seed):
    monkeypatch.setattr(text, "BLOCK_BYTES", 700)
    random = np.random.default_rng(seed)
    window = int(random.integers(2, 9))
    step = int(random.integers(1, 10))
    rows = [
        (time, group, label)
        for group in ("bob", "ann", "cy")
        for time, label in zip(
            random.choice([1, 2, 50], 60, p=[0.9, 0.05, 0.05]).cumsum(),
            random.choice(["a", "b", "c"], 30).repeat(2),
            strict=True,
        )
    ]
    if seed % 2:
        rows.sort()  # The groups take turns.
    lines = [
        f"{time},{group},{index},{-index / 2},{label}"
        for index, (time, group, label) in enumerate(rows)
    ]
    split = read("\n".join(["time,who,u,v,label", *lines]), window=window, step=step, group="who")

    found = sorted(
        zip(split.X[:, 0].tolist(), split.groups.tolist(), split.y.tolist(), strict=True)
    )
    assert found == expected_windows(rows, window, step)
    assert_array_equal(split.X[:, 1], -split.X[:, 0] / 2)
    assert_array_equal(split.starts, split.X[:, 0, 0])
    assert split.channels == ["u", "v"]


# Across noon's twelve hours, a midnight and a month's end, with a gap before the eighth row.
MOMENTS = [
    datetime(2024, 1, 31, 21) + timedelta(minutes=40 * row + 600 * (row >= 7)) for row in range(21)
]
STARTS = [0, 3, 7, 10, 13, 16]
SPELLINGS = {
    "iso": ("timestamp", "%Y-%m-%dT%H:%M:%S"),
    "iso with a zone": ("when", "%Y-%m-%d %H:%M:%S.%f+01:00"),
    "zulu": ("when", "%Y-%m-%dT%H:%M:%SZ"),
    "day first": ("when", "%d/%m/%Y %H:%M"),
    "american": ("when", "%m/%d/%Y %I:%M:%S %p"),
    "german": ("Datum", "%d.%m.%y %H:%M"),
    "month's name": ("when", "%d %b %Y %H:%M"),
    "two columns": ("Date,Time", "%Y/%m/%d,%H:%M:%S"),
    "clock first": ("Time,Date", "%H:%M,%d-%b-%Y"),
    "compact date": ("Date,Time", "%Y%m%d,%H:%M"),
    "compact": ("timestamp", "%Y%m%d%H%M%S"),
    "compact iso": ("timestamp", "%Y%m%dT%H%M"),
    "parts": ("year,month,day,hour,minute", "%Y,%m,%d,%H,%M"),
    "duration": (
        "time",
        lambda moment: f"{(moment - datetime(2024, 1, 31)).days} days {moment:%H:%M:%S}",
    ),
    "minutes and seconds": ("time", lambda at: f"{MOMENTS[0] + (at - MOMENTS[0]) / 70:%M:%S.%f}"),
    "no zeros": ("Date,Time", lambda at: f"{at.month}/{at.day}/{at.year},{at.hour}:{at.minute:02}"),
    "epoch": (
        "timestamp_ms",
        lambda moment: (moment - datetime(1970, 1, 1)) // timedelta(milliseconds=1),
    ),
    "serial": ("Date", lambda moment: (moment - datetime(1899, 12, 30)) / timedelta(days=1)),
    "seconds": ("Time (s)", lambda moment: (moment - MOMENTS[0]).total_seconds()),
    "named like a time": ("arrival_time", lambda moment: (moment - MOMENTS[0]).total_seconds()),
}


def recording(name="time", spell="%Y-%m-%d %H:%M:%S", moments=MOMENTS):
    cells = [spell(moment) if callable(spell) else moment.strftime(spell) for moment in moments]
    return [
        f"{name},pressure,activity",
        *(f"{cell},101325.{row:03},sit" for row, cell in enumerate(cells)),
    ]


@pytest.mark.parametrize("form", ["clean", "european", "untidy"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_time_shows_the_gap(read, spelling, form):
    content = "\n".join(recording(*SPELLINGS[spelling]))
    if form == "european":
        content = "\ufeff" + content.replace(",", ";").replace("101325.", "101325,").replace(
            "\n", "\r\n"
        )
    if form == "untidy":
        content = "Logger 12\nRate,50\n\n" + content.replace(",", ", ").replace("\n", "\n\n")
    split = read(content, window=3)
    assert split.starts.tolist() == STARTS
    assert split.channels == ["pressure"]
    assert set(split.y) == {"sit"}
    assert split.X[0, 0].tolist() == [101325.000, 101325.001, 101325.002]


def test_typed_times_in_parquet_and_workbooks(tmp_path):
    values = np.arange(21) / 7
    frame = pl.DataFrame({"at": MOMENTS, "v": values}).with_columns(
        pl.col("at").dt.replace_time_zone("Europe/Paris")
    )
    frame.write_parquet(tmp_path / "log.parquet")
    book = openpyxl.Workbook()
    for row in [
        ("Date", "Time", "v"),
        *((at.date(), at.time(), v) for at, v in zip(MOMENTS, values, strict=True)),
    ]:
        book.active.append(row)
    book.save(tmp_path / "log.xlsx")
    for name in ("log.parquet", "log.xlsx"):
        split = load(tmp_path / name, window=3).train
        assert split.starts.tolist() == STARTS
        np.testing.assert_allclose(split.X[:, 0, 0], values[STARTS], rtol=1e-15)


def test_dates_that_read_two_ways_matter_only_if_the_gaps_differ(read):
    def content(hour):
        moments = [datetime(2024, 3, 1, hour) + timedelta(hours=row) for row in range(6)]
        return "\n".join(recording(spell="%d/%m/%Y %H:%M", moments=moments))

    assert len(read(content(8), window=3)) == 2
    with pytest.raises(ValueError, match="dayfirst="):
        read(content(22), window=3)
    assert read(content(22), window=3, dayfirst=True).starts.tolist() == [0, 3]
    assert read(content(22), window=3, dayfirst=False).starts.tolist() == [2]


def test_a_change_of_the_clocks_is_no_gap(read):
    times = ["01:58+01:00", "01:59+01:00", "03:00+02:00", "03:01+02:00"]
    assert (
        len(read("time,v\n" + "".join(f"2024-03-31T{time},0.5\n" for time in times), window=4)) == 1
    )


def test_newest_first(read):
    header, *rows = recording()
    content = "\n".join(
        ["id," + header, *(f"{number},{row}" for number, row in enumerate(rows[::-1]))]
    )
    assert_array_equal(read(content, window=3).X, read("\n".join(recording()), window=3).X)


def test_gap_options(read):
    content = "\n".join(recording())
    for options in ({"time": False}, {"max_gap": 20}):
        assert read(content, window=3, **options).starts.tolist() == list(range(0, 21, 3))


def test_each_group_has_its_own_pace(read):
    lines = [
        f"{pace},{row * pace},0.5" for pace, count in ((1, 12), (100, 4)) for row in range(count)
    ]
    assert read("\n".join(["machine,t,v", *lines]), window=4).groups.tolist() == [1, 1, 1, 100]


def test_id_columns_part_windows_and_the_coarsest_is_the_group(read):
    lines = [f"{row},{row // 5},{row // 10},{row % 7 / 3},{row % 4 / 3}" for row in range(20)]
    content = "\n".join(["id,trial,subjectID,x,y", *lines])
    split = read(content, window=3)
    assert split.starts.tolist() == [0, 5, 10, 15]
    assert split.groups.tolist() == [0, 0, 1, 1]
    assert split.channels == ["x", "y"]
    assert split.y is None
    assert read(content, window=3, group=False, columns=["Y"]).shape == (6, 1, 3)


def test_with_no_clock_a_group_that_returns_is_a_new_recording(read):
    split = read(
        "subject,v\n" + "".join(f"{who},{row}.5\n" for row, who in enumerate("aaabbbaaa")), window=2
    )
    assert split.starts.tolist() == [0, 3, 6]


def test_a_headerless_recording(read):
    split = read(
        "".join(f"{row + 90 * (row > 4)} {row % 3 / 7} {row % 2 / 3}\n" for row in range(9)),
        window=2,
    )
    assert split.starts.tolist() == [0, 2, 5, 7]
    assert split.channels == ["column_1", "column_2"]


def test_one_column_with_decimal_commas(read):
    assert read("level\n1,5\n2\n-0,25\n", window=3).X.tolist() == [[[1.5, 2, -0.25]]]


def test_a_switch_is_a_sensor_and_a_first_row_may_be_all_missing(read):
    split = read("v,door,label\nNA,NA,a\n0.5,True,a\n0.7,false,a\n", window=3)
    assert_array_equal(split.X, [[[np.nan, 0.5, 0.7], [np.nan, 1, 0]]])


def test_unlabelled_rows_and_empty_columns_are_noted(read):
    labels = "aaa___bbb___"
    content = "v,dead,label\n" + "".join(f"0.5,,{label.strip('_')}\n" for label in labels)
    split = read(content, window=3)
    assert split.y.tolist() == ["a", "b"]
    assert split.channels == ["v"]
    assert "2 windows left out: most of their rows have no label" in split.notes
    assert "columns left out (empty): dead" in split.notes
    assert len(read(content, window=3, label=False)) == 4


def test_gaps_stay_in_x_and_are_filled_from_the_same_stretch(read):
    values = ["0.0", "", "NaN", "NA", "4.0", "?", "-", "9.5"]
    content = "subject,t,v\n" + "".join(
        f"{row // 6},{row},{value}\n" for row, value in enumerate(values)
    )
    split = read(content, window=2)
    prepared = prepare(split)
    assert np.isnan(split.X).sum() == 5
    assert prepared.filled == 5
    assert prepared.lengths.tolist() == [2] * 4
    assert prepared.X[:, 0].tolist() == [[0, 1], [2, 3], [4, 4], [9.5, 9.5]]
    assert_array_equal(np.concatenate([prepare(chunk).X for chunk in split.chunks(1)]), prepared.X)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2024-02-02 00:00:00,1.5", "line 23: expected 3 fields, found 2"),
        (",1.5,sit", "line 23: in 'time', the time is missing"),
        ("2024-02-31 00:00:00,1.5,sit", "line 23: in 'time', '2024-02-31' is not a date"),
        ("Total,1.5,", "line 23: in 'time', 'Total' begins a row of totals"),
    ],
)
def test_a_broken_row(read, line, message):
    with pytest.raises(ValueError, match=message):
        read("\n".join([*recording(), line]), window=3)


def test_refusals(read):
    header, *rows = recording()
    with pytest.raises(ValueError, match="no window of 15 fits: there are at most 14 rows"):
        read("\n".join([header, *rows]), window=15)
    with pytest.raises(ValueError, match="not in order of time"):
        read("\n".join([header, *np.random.default_rng(0).permutation(rows * 2)]), window=2)
    with pytest.raises(ValueError, match="label='door'"):
        read(
            "a,b,door\n" + "".join(f"{row / 7},{row / 3},{row // 5}\n" for row in range(10)),
            window=2,
        )
    with pytest.raises(ValueError, match="window="):
        read("ax,ay,az\n" + "0.1,0.7,0.2\n" * 200)


def test_windows_are_not_copied_until_x_is_asked_for(tmp_path):
    readings = np.random.default_rng(0).random((20_000, 2))
    np.save(tmp_path / "long.npy", readings)
    tracemalloc.start()
    split = load(tmp_path / "long.npy", window=5000, step=1).train
    last = split[-1].X
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert split.shape == (15_001, 2, 5000)
    assert peak < 8 * np.prod(split.shape) / 50
    assert_array_equal(last[0], readings[-5000:].T)
