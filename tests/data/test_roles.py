"""Which column of a log is which. Nothing that gives the label away may become a sensor."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from fusiongaf.data import describe_roles, load
from tests.data.helpers import CASES, blocks, follow_each, noise, offers, write_table

ROWS = np.arange(120)
ACC = noise(120)
CLASSES = blocks(["run", "sit", "walk"] * 2, 20)
CODES = blocks([0, 1, 2] * 2, 20)
FLAG = blocks([0, 1, 0, 0, 1, 0], 20)


@pytest.fixture(params=["csv", "reversed csv", "frame"])
def source(request, tmp_path):
    """Makes a log of some columns, in each of the forms in which it must be read alike."""

    def make(**columns):
        if request.param == "frame":
            return pl.DataFrame(columns)
        if request.param == "reversed csv":
            columns = dict(reversed(columns.items()))
        return write_table(tmp_path / "log.csv", columns)

    return make


def windows(source, **options):
    return load(source, window=10, **options).train


def test_the_subject_is_the_group_though_there_are_fewer_trials():
    split = windows(CASES / "subject_and_trial.csv")
    assert split.groups.tolist() == [f"P{subject}" for subject in range(6) for _ in range(3)]


@pytest.mark.parametrize(
    ("person", "other"),
    [
        ("subject", "trial"),
        ("userid", "session"),
        ("Participant No", "device"),
        ("Proband", "Versuch"),
        ("machine_id", "run_id"),
        ("a_id", "b_id"),
        ("who", "trial"),
    ],
)
def test_the_group_keeps_a_person_on_one_side(source, person, other):
    people = blocks(["ann", "bob", "cy", "di"], 30)
    columns = {person: people, other: blocks([1, 2, 3] * 4, 10)}
    split = windows(source(**columns, acc=ACC, label=CLASSES))
    assert split.channels == ["acc"]
    assert_array_equal(split.groups, people[split.starts])


def test_a_column_that_repeats_the_label_is_not_the_group(source):
    diagnosis = blocks(["ill", "well"] * 3, 20)
    log = source(group=diagnosis, rec_id=ROWS // 20, acc=ACC, label=diagnosis)
    assert len(set(windows(log).groups)) == 6


def test_ids_that_cross_are_asked_about(source):
    log = source(a_id=ROWS // 10 % 2, b_id=ROWS // 20 % 3, acc=ACC, label=CLASSES[::-1] == "run")
    splits = follow_each(log, window=10)
    assert len(set(splits["group='a_id'"].groups)) == 2
    assert len(set(splits["group='b_id'"].groups)) == 3


def test_a_copy_of_the_label_is_left_out():
    split = windows(CASES / "label_copy.csv")
    assert split.channels == ["acc"]
    assert set(split.groups) == {101, 102}


@pytest.mark.parametrize(
    "copy",
    [CODES, 10 * CODES + 0.5, CODES == 1, (CODES == 2).astype(int), np.char.upper(CLASSES)],
    ids=["codes", "fractions", "switch", "one-hot", "text"],
)
@pytest.mark.parametrize("name", ["q", "activity_id", "Klasse"])
def test_any_copy_of_the_label_is_left_out(source, name, copy):
    split = windows(source(acc=ACC, activity=CLASSES, **{name: copy}), label="activity")
    assert split.channels == ["acc"]
    assert split.groups is None
    assert any(name in note for note in split.notes)


def test_copies_of_the_label_need_no_question(source):
    split = windows(source(acc=ACC, activity_id=CODES, activity=CLASSES))
    assert set(split.y) == {"run", "sit", "walk"}
    assert windows(source(acc=ACC, was=CLASSES, k=CODES)).channels == ["acc"]


def test_a_row_number_is_left_out():
    assert windows(CASES / "row_number.csv").channels == ["temp"]


@pytest.mark.parametrize(
    "counter",
    [
        ROWS,
        5000 - ROWS,
        ROWS % 32,
        ROWS % 4,
        ROWS % 20,
        1000 + 5 * ROWS,
        ROWS + ROWS // 7,
        ROWS / 50,
    ],
    ids=[
        "up",
        "down",
        "wraps",
        "wraps soon",
        "within each class",
        "by fives",
        "skips",
        "a second clock",
    ],
)
def test_any_counter_is_left_out(source, counter):
    split = windows(source(time=ROWS, lfd=counter, acc=ACC, label=CLASSES))
    assert split.channels == ["acc"]
    assert any("lfd" in note for note in split.notes)


def test_a_counter_can_be_named_as_a_sensor():
    assert windows(CASES / "row_number.csv", columns=["sno", "temp"]).channels == ["sno", "temp"]


@pytest.mark.parametrize("name", ["aika", "时间", "c0"])
def test_a_clock_is_found_under_any_name(source, name):
    split = windows(source(**{name: (ROWS + 50 * (ROWS >= 100)) / 50}, acc=ACC, label=CLASSES))
    assert split.channels == ["acc"]
    assert describe_roles(split)["time"] == name


def test_a_meter_could_be_a_counter_unless_its_name_says_otherwise(source):
    meter = np.random.default_rng(0).exponential(size=120).cumsum()
    assert "energy_kwh" in windows(source(time=ROWS, energy_kwh=meter, acc=ACC)).channels
    splits = follow_each(source(time=ROWS, m=meter, acc=ACC), window=10)
    assert sorted(len(split.channels) for split in splits.values()) == [1, 2]


@pytest.mark.parametrize(
    "sensor",
    [
        np.random.default_rng(1).integers(0, 2, 120),
        blocks(np.random.default_rng(2).integers(0, 2, 24), 5),
        np.random.default_rng(3).integers(500, 524, 120),
        np.round(20 + 3 * np.sin(ROWS / 9)),
        np.round(np.linspace(20, 21, 120) + noise(120, 4) / 20, 1),
        np.full(120, 518.67),
        ROWS % 5 / 3,
        CODES + noise(120, 5) / 100,
    ],
    ids=["pir", "door", "adc", "slow", "drifts", "stuck", "sawtooth", "tells the class"],
)
def test_real_sensors_that_look_like_flags_or_counters_load(source, sensor):
    split = windows(source(time=ROWS, acc=ACC, s7=sensor, label=CLASSES))
    assert sorted(split.channels) == ["acc", "s7"]


def test_shuffled_rows_are_put_in_order_of_time():
    split = windows(CASES / "timepoint.csv")
    table = pl.read_csv(CASES / "timepoint.csv").sort("subject", "timepoint")
    assert_array_equal(split.X[:, 0], table["signal"].to_numpy().reshape(4, 10))


def test_shuffled_rows_with_an_unknown_order_column_are_asked_about(source):
    order = np.random.default_rng(0).permutation(120)
    columns = {"subject": ROWS // 30, "k": ROWS % 30, "acc": ACC}
    log = source(**{name: values[order] for name, values in columns.items()})
    splits = follow_each(log, window=10)
    assert_array_equal(splits["time='k'"].X.ravel(), ACC)
    assert splits["time=False"].channels == ["acc"]


def test_a_temperature_called_t_is_no_time(source):
    split = windows(source(timestamp=ROWS, t=20 + ACC, p=noise(120, 1)))
    assert sorted(split.channels) == ["p", "t"]
    with pytest.raises(ValueError, match="not in order of time"):
        windows(source(t=20 + np.random.default_rng(0).normal(size=120), p=ACC))


def test_a_constant_flag_is_asked_about():
    splits = follow_each(CASES / "constant_label.csv", window=10)
    assert splits["label='is_anomaly'"].y.tolist() == [0] * 4
    assert [split.channels for split in splits.values()] == [["strain"]] * 2


@pytest.mark.parametrize("name", ["attack", "Störung", "k"])
def test_a_constant_flag_under_any_name(tmp_path, name):
    log = write_table(tmp_path / "log.csv", {"time": ROWS, "acc": ACC, name: 0 * ROWS})
    assert ("label", name) in offers(log, window=10)


def test_both_flags_are_offered_and_neither_is_a_channel():
    splits = follow_each(CASES / "two_flags.csv", window=10)
    assert list(splits) == ["label='anomaly'", "label='changepoint'", "label=False"]
    assert [split.channels for split in splits.values()] == [["flow", "heat"]] * 3


def test_flags_with_no_helpful_names(source):
    marks = np.diff(FLAG, prepend=0) != 0
    log = source(acc=ACC, f=FLAG, g=marks.astype(int), gyro=noise(120, 1))
    assert {("label", "f"), ("label", "g")} <= set(offers(log, window=10))
    assert sorted(windows(log, label="f").channels) == ["acc", "gyro"]


@pytest.mark.parametrize("second", [np.roll(FLAG, 2), blocks([0, 1, 0], 40)])
def test_a_second_flag_could_be_a_sensor(source, second):
    splits = follow_each(source(acc=ACC, g=second, label=FLAG), window=10)
    assert sorted(len(split.channels) for split in splits.values()) == [1, 2]
    assert "door" in windows(source(acc=ACC, door=second, label=FLAG)).channels


def test_a_second_flag_that_is_never_raised_is_left_out(source):
    assert windows(source(acc=ACC, g=0 * ROWS, label=FLAG)).channels == ["acc"]


def test_units_with_no_header_are_asked_about():
    with pytest.raises(ValueError, match="column_0 names a unit, and column_1 counts up"):
        load(CASES / "engines.txt")
    for split in follow_each(CASES / "engines.txt").values():
        assert split.channels == [f"column_{column}" for column in range(2, 6)]
        assert set(split.groups) == {1, 2, 3}
        assert split.y is None


@pytest.mark.parametrize("names", [("unit", "cycle"), ("Motor", "Umlauf"), ("a", "b")])
def test_units_under_any_names(tmp_path, names):
    columns = {names[0]: ROWS // 30, names[1]: ROWS % 30}
    columns |= {f"s{number}": noise(120, number) for number in range(14)}
    for split in follow_each(write_table(tmp_path / "log.csv", columns)).values():
        assert len(split.channels) == 14
        assert set(split.groups) == {0, 1, 2, 3}


def test_an_id_is_known_by_the_time_that_starts_again(source):
    split = windows(source(time=ROWS % 40, acc=ACC, q=blocks([17, 4, 9], 40), label=CLASSES))
    assert split.channels == ["acc"]
    assert set(split.groups) == {17, 4, 9}


def test_an_id_could_be_a_setting(source):
    splits = follow_each(source(acc=ACC, q=blocks([17, 4, 9, 8], 30), label=CLASSES), window=10)
    assert len(set(splits["group='q'"].groups)) == 4
    assert sorted(len(split.channels) for split in splits.values()) == [1, 1, 2]


def test_subjects_that_take_turns_under_an_unknown_name(source):
    log = source(time=ROWS // 3, q=ROWS % 3, acc=ACC, gyro=noise(120, 1))
    assert ("group", "q") in offers(log, window=10)
    split = windows(log, group="q")
    assert_array_equal(split.with_channels(["acc"]).X[0, 0], ACC[:30:3])


def test_what_is_constant_for_each_subject_is_left_out(source):
    columns = {"age": blocks([31, 52, 31, 40], 30), "bmi": blocks([22.5, 27.1, 24.3, 21], 30)}
    split = windows(source(subject=ROWS // 30, **columns, acc=ACC, label=CLASSES))
    assert split.channels == ["acc"]


@pytest.mark.parametrize("name", ["activity", "occupancy", "y"])
def test_a_count_that_is_named_like_a_label_is_asked_about(source, name):
    counts = np.random.default_rng(0).integers(0, 300, 120)
    state = blocks(["sleep", "wake"], 60)
    splits = follow_each(source(time=ROWS, acc=ACC, **{name: counts}, state=state), window=10)
    assert sorted(splits["label='state'"].channels) == sorted(["acc", name])
    assert set(splits["label='state'"].y) == {"sleep", "wake"}


def test_a_window_takes_its_last_rows_target(source):
    life = 29.5 - ROWS % 30
    log = source(unit=ROWS // 30, cycle=ROWS % 30, acc=ACC, rul=life, left=life)
    split = windows(log, target="rul", step=5)
    assert split.channels == ["acc"]
    assert_array_equal(split.y, life[split.starts + 9])
    assert describe_roles(split)["target"] == "rul"


def test_roles_are_judged_once(source):
    door = np.random.default_rng(0).integers(0, 2, 120)
    trained = windows(source(time=ROWS, k=ROWS, acc=ACC, s=door, label=CLASSES))
    # Alone, `s` would now pass for the label, and `k` for a sensor.
    new = load(source(time=ROWS, k=noise(120, 1), acc=ACC, s=FLAG), **trained.load_options).train
    assert new.channels == trained.channels
    assert new.y is None
    with pytest.raises(ValueError, match="missing: s"):
        load(source(time=ROWS, acc=ACC), **trained.load_options)


def test_a_test_file_takes_the_training_files_roles(tmp_path):
    door = np.random.default_rng(0).integers(0, 2, 120)
    write_table(tmp_path / "train.csv", {"acc": ACC, "s": door, "label": CLASSES})
    write_table(tmp_path / "test.csv", {"acc": ACC, "s": CODES == 1, "label": CLASSES})
    assert load(tmp_path, window=10).test.channels == ["acc", "s"]


def test_a_log_with_no_header_may_lack_its_label(tmp_path):
    columns = {"label": CLASSES, "acc": ACC, "gyro": noise(120, 1)}
    trained = windows(write_table(tmp_path / "log.csv", columns, include_header=False))
    del columns["label"]
    new = write_table(tmp_path / "new.csv", columns, include_header=False)
    assert_array_equal(load(new, **trained.load_options).train.X, trained.X)


def test_a_counter_that_is_named_like_an_id_does_not_split_series(source):
    log = source(series_id=ROWS // 30, measurement_number=ROWS % 30, acc=ACC)
    assert_array_equal(load(log, series="series_id").train.X[:, 0], ACC.reshape(4, 30))


def test_repetitions_under_an_unknown_name_are_asked_about(source):
    log = source(subject=ROWS // 40, essai=ROWS // 10 % 4, acc=ACC, label=ROWS // 40 % 2)
    assert ("columns", ["acc"]) in offers(log, window=10)


def test_subjects_that_take_turns_with_no_clock(source):
    log = source(q=np.tile(["ann", "bob", "cy"], 40), acc=ACC, gyro=noise(120, 1), label=CLASSES)
    assert len(set(follow_each(log, window=10)["group='q'"].groups)) == 3
