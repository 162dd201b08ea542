"""The kinds that validation gives a day's columns, and what it says of doubtful ones."""

import datetime as dt
import json
import uuid

import numpy as np
import pandas as pd
import pytest

from labelmill.steps.encode.step import encode
from labelmill.store.encoded import ENCODER
from labelmill.store.encoder import Encoder
from synthetic import DAYS, make_rows

ROWS = 240
WEIGHTS = np.random.default_rng(0).uniform(50, 90, ROWS).round(2)
VECTORS = np.random.default_rng(0).normal(size=(ROWS, 6)).round(3).tolist()
MOMENTS = [dt.datetime(2026, 1, 20) + dt.timedelta(minutes=37 * row) for row in range(ROWS)]


def write(project, values, day=DAYS[0], parquet=False, **options):
    """A day whose features are a column `x` and an ordinary number."""
    features, votes, _ = make_rows(ROWS, prefix=f"{day}-")
    table = features[["id", "amount"]].assign(x=list(values))
    project.write(day, votes=votes)
    if parquet:
        table.to_parquet(project.file(day, "features.parquet"))
    else:
        table.to_csv(project.file(day, "features.csv"), index=False, **options)


def check(project, values, day=DAYS[0], **options):
    write(project, values, day, **options)
    return project.check(day)


def messages(verdict):
    return " ".join(finding.message for finding in verdict.findings if finding.subject == "x")


def cycled(*values):
    return [values[row % len(values)] for row in range(ROWS)]


def with_cell(values, cell, every=ROWS):
    return [cell if row % every == 7 % every else value for row, value in enumerate(values)]


def known_categories(project, day):
    encode(project.config, day)
    return sorted(Encoder.load(ENCODER.require(project.config, day)).categories["x"])


def test_a_declared_list_of_ticks_is_spelled_alike_on_every_day(project):
    project.configure(columns={"categorical": ["x"]})
    check(project, cycled("2,5", "3,4"))
    assert check(project, cycled("2,5", "3,4", "2,4,5"), DAYS[1]).kinds["x"] == "categorical"
    assert known_categories(project, DAYS[1]) == ["2,4,5", "2,5", "3,4"]


@pytest.mark.parametrize("parquet", [True, False])
@pytest.mark.parametrize("values", [["None", "NA", "-", "5", "5.0", "2 Jan 2026", "TRUE"], ["None"]])
def test_a_declared_category_keeps_what_would_spell_a_missing_value_or_a_number(project, values, parquet):
    project.configure(columns={"categorical": ["x"]})
    assert messages(check(project, cycled(*values, None), parquet=parquet)) == ""
    assert known_categories(project, DAYS[0]) == sorted(["", *values])


def test_an_inferred_category_merges_those_spellings(project):
    check(project, cycled("None", "NA", "gold", "5", "5.0", None))
    assert known_categories(project, DAYS[0]) == ["", "5", "gold"]


def test_a_column_that_only_spells_missing_values_is_told_how_to_be_a_category(project):
    verdict = check(project, cycled("None", None), parquet=True)
    assert "x" not in verdict.kinds
    assert "'None' spells a missing value. If it is a category, list it in columns.categorical" in messages(verdict)


def test_a_declared_code_that_gains_a_decimal_point_on_one_day_stays_one_category(project):
    project.configure(columns={"categorical": ["x"]})
    check(project, cycled(1, 2))
    check(project, cycled(1, 2, None), DAYS[1])  # pandas now writes 1.0
    assert known_categories(project, DAYS[1]) == ["", "1", "2"]


def test_one_leading_zero_among_fractions_leaves_a_column_numeric(project):
    verdict = check(project, with_cell(WEIGHTS, "072"))
    assert (verdict.kinds["x"], messages(verdict)) == ("numeric", "")


@pytest.mark.parametrize(
    ("values", "cell"),
    [
        (with_cell(WEIGHTS, "refused"), "refused"),
        (with_cell(WEIGHTS, "<50", every=10), "<50"),
        (with_cell([str(weight).replace(".", ",") for weight in WEIGHTS], "n.v."), "n.v."),
    ],
    ids=["a word", "a bound", "a word among decimal commas"],
)
def test_a_few_words_among_numbers_block_the_day_and_are_quoted(project, values, cell):
    verdict = check(project, values, sep=";")
    assert verdict.kinds["x"] == "numeric"
    assert f"such as {cell!r}" in verdict.reason


LOOKALIKES = {
    "many words among numbers": (with_cell(WEIGHTS, "refused", every=3), "numeric", "'refused'"),
    "many words among decimal commas": (
        with_cell([str(weight).replace(".", ",") for weight in WEIGHTS], "offen", every=3),
        "numeric",
        "'offen'",
    ),
    "a leading zero among whole numbers": (with_cell(WEIGHTS.astype(int), "072"), "numeric", "'072'"),
    "UUIDs": ([str(uuid.UUID(int=row**9)) for row in range(ROWS)], "ignore", "an id"),
    "serial numbers": (range(5000, 5000 + ROWS), "ignore", "an id"),
    "short phrases": ([f"blue item{row % 230}" for row in range(ROWS)], "text", "a text"),
    "short Chinese phrases": ([f"蓝色{chr(0x4E00 + row)}的杯子" for row in range(ROWS)], "text", "a text"),
    "spelled times": ([f"{moment:%d/%m/%Y %H:%M}" for moment in MOMENTS], "time", "a time"),
    "ISO times and a word": (with_cell([moment.isoformat() for moment in MOMENTS], "never"), "time", "a time"),
    "seconds since 1970": ([int(moment.timestamp()) for moment in MOMENTS], "time", "a time"),
    "dates as numbers": ([f"{moment:%Y%m%d}" for moment in MOMENTS], "time", "a time"),
}


@pytest.mark.parametrize("case", LOOKALIKES)
def test_a_lookalike_draws_a_warning_with_the_line_to_set(project, case):
    values, key, words = LOOKALIKES[case]
    verdict = check(project, values, sep=";")
    assert not verdict.blocking
    assert words in messages(verdict)
    assert f"`columns.{key}: [x]`" in messages(verdict)


@pytest.mark.parametrize(
    "values",
    [WEIGHTS, WEIGHTS.astype(int), (WEIGHTS * 1e4).astype(int) + np.arange(ROWS), cycled("01234", "90210", "02134")],
    ids=["weights", "ages", "salaries", "postcodes"],
)
def test_an_ordinary_column_draws_none(project, values):
    assert messages(check(project, values)) == ""


def test_run_prints_the_warning_each_day_until_the_kind_is_declared(project):
    check(project, range(ROWS))
    for day, columns, warns in [(DAYS[1], {}, True), (DAYS[2], {"numeric": ["x"]}, False)]:
        project.configure(columns=columns)
        write(project, range(ROWS), day)
        features = pd.read_csv(project.file(day, "features.csv"))
        project.write(day, features=features.assign(amount=with_cell(features.amount, "lots")))  # it spares training
        result = project.cli("run", "--date", day)
        assert ("Column 'x' is numeric, but looks like an id" in result.stderr) == warns


def test_a_vector_of_another_length_blocks_the_day_until_it_is_accepted(project):
    assert check(project, map(json.dumps, VECTORS)).widths == {"x": 6}
    shorter = [vector[:4] for vector in VECTORS]
    reason = check(project, shorter, DAYS[1], parquet=True).reason
    assert f"'x' is vector, but {ROWS} of {ROWS} values are not lists of 6 numbers, such as a list of 4" in reason

    assert project.cli("accept", "--date", DAYS[1]).exit_code == 0
    assert project.check(DAYS[1]).widths == {"x": 4}
    encode(project.config, DAYS[1])
    assert [column.width for column in ENCODER.require(project.config, DAYS[1]).result.columns] == [None, 4]


def test_one_short_vector_blocks_the_first_day(project):
    assert "1 of 240 values are not lists of 6" in check(project, with_cell(VECTORS, [0.5]), parquet=True).reason


def test_a_vector_may_be_declared_where_it_has_no_brackets(project):
    project.configure(columns={"vector": ["x"]})
    verdict = check(project, [" ".join(map(str, vector)) for vector in VECTORS])
    assert (verdict.widths, messages(verdict)) == ({"x": 6}, "")


def test_an_unreadable_time_blocks_the_day_and_says_how_to_write_one(project):
    project.configure(columns={"time": ["x"]})
    reason = check(project, with_cell([f"{moment:%d %b %Y %H:%M}" for moment in MOMENTS], "03/04/2026")).reason
    assert "1 of 240 values are not times, such as '03/04/2026'" in reason
    assert "Write a time such as 2026-01-31T14:30:00Z" in reason


def test_times_that_move_on_and_fresh_vectors_are_no_drift(project):
    project.configure(validation={"tfdv": "require"})
    for number, day in enumerate(DAYS[:2]):
        random = np.random.default_rng(number)
        features, votes, _ = make_rows(1000, seed=number)
        features["created"] = pd.Timestamp(day) + pd.to_timedelta(random.uniform(0, 24, 1000), "h")
        features["embedding"] = list(random.normal(size=(1000, 200)))
        features.to_parquet(project.file(day, "features.parquet"))
        project.write(day, votes=votes)
        verdict = project.check(day)
    assert (verdict.reference, verdict.findings) == (DAYS[0], [])
    assert (verdict.kinds["created"], verdict.kinds["embedding"]) == ("time", "vector")
