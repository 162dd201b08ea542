"""Features in several tables, in a crowd tool's export, or in one table of many days."""

import datetime as dt

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from labelmill.pipeline.day import catch_up
from labelmill.steps.ingest.step import ingest, missing_inputs
from synthetic import DAYS, Project, by_id, make_rows

DAY = DAYS[0]
FEATURES, VOTES, TRUTH = make_rows(200)
PATH = "data/{date}/features.csv"


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("clean") / "project")
    project.write(DAY, features=FEATURES, votes=VOTES)
    return project.stored(DAY)[0]


def with_customers(project, customers, **keys):
    project.write(DAY, features=FEATURES[["id", "amount", "note"]], votes=VOTES)
    customers.to_csv(project.folder / "customers.csv", index=False)
    project.configure(data={"features": [PATH, {"path": "customers.csv", **keys}]})


def test_tables_are_joined_on_the_id_in_any_order_of_their_rows(project, clean):
    customers = make_rows(300)[0].assign(spare=1).rename(columns={"id": "customer"})
    customers.loc[:199, ["age", "plan"]] = FEATURES[["age", "plan"]]
    with_customers(project, customers[::-1], id="customer", columns=["age", "plan"])
    assert_frame_equal(project.stored(DAY)[0], clean)
    assert project.notes(DAY) == ""


def test_ids_that_a_further_table_lacks_are_counted_and_their_cells_empty(project, clean):
    with_customers(project, FEATURES[["id", "age", "plan", "note"]][10:])
    expected = clean.copy()
    expected.loc[FEATURES.id[:10], ["age", "plan"]] = ""
    assert_frame_equal(project.stored(DAY)[0], expected)
    assert "customers.csv lacks 10 of the day's 200 ids" in project.notes(DAY)


@pytest.mark.parametrize(
    ("customers", "words"),
    [
        (FEATURES[["id", "age"]].assign(id=range(200)), "has none of the ids"),
        (FEATURES[["id", "age"]].assign(amount=1), "has a column 'amount', and an earlier table"),
        (FEATURES[["id", "age"]].iloc[[0, 1, 0]], "duplicate id 'r0', on rows 1 and 3"),
    ],
)
def test_a_table_that_does_not_join_is_refused(project, customers, words):
    with_customers(project, customers)
    assert words in project.refusal(DAY)


def test_a_crowd_export_gives_the_features_as_well_as_the_votes(project, clean):
    export = VOTES.melt("id", var_name="worker", value_name="answer").merge(FEATURES)
    project.write(DAY, features=export.assign(seconds=range(len(export))))
    project.configure(data={"features": PATH, "votes": {"path": PATH, "source": "worker", "label": "answer"}})
    assert "column 'seconds', row 201: the value differs" in project.refusal(DAY)
    project.configure(columns={"ignore": ["seconds"]})
    features, votes = project.stored(DAY)
    assert_frame_equal(features, clean)
    assert_frame_equal(votes, by_id(VOTES))


def test_true_labels_in_the_features_table_are_never_a_feature(project, clean):
    project.write(DAY, features=FEATURES.assign(outcome=TRUTH.label), votes=VOTES)
    project.configure(data={"features": PATH, "gold": {"path": PATH, "label": "outcome"}})
    assert_frame_equal(project.stored(DAY)[0], clean)
    assert len(project.window(DAY).gold) == 200


def days_of(days, spell=str, prefix=lambda day: "r"):
    """Features, votes and true labels, each with every day's rows."""
    parts = [[table.assign(day=spell(day)) for table in make_rows(100, day.day, prefix(day))] for day in days]
    return [pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)]


def write_tables(project, **tables):
    for name, table in tables.items():
        table.to_csv(project.folder / f"{name}.csv", index=False)
    project.configure(data={"date": "day", **{name: f"{name}.csv" for name in tables}})


SPELLINGS = {
    "iso": str,
    "late in another zone": lambda day: f"{day}T23:30:00-08:00",
    "day first": lambda day: f"{day:%d/%m/%Y}",
    "digits": lambda day: f"{day:%Y%m%d}",
    "milliseconds": lambda day: int(dt.datetime.combine(day, dt.time(5), dt.UTC).timestamp()) * 1000,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_one_table_of_many_days_gives_each_day_its_rows(project, spelling):
    features, votes, _ = days_of(DAYS[11:14], SPELLINGS[spelling])
    write_tables(project, features=features, votes=votes)
    stored, cast = project.stored(DAYS[12])
    assert list(stored) == ["age", "amount", "note", "plan"]
    assert stored.note.to_dict() == make_rows(100, 13)[0].set_index("id").note.to_dict()
    assert_frame_equal(cast, by_id(make_rows(100, 13)[1]))


def test_a_zoned_parquet_timestamp_is_on_its_own_zones_day(project):
    features, votes, _ = days_of(DAYS[:2], lambda day: pd.Timestamp(f"{day} 01:00", tz="Asia/Tokyo"))
    features.merge(votes).to_parquet(project.folder / "all.parquet")
    one = {"features": "all.parquet", "votes": "all.parquet", "sources": list(VOTES)[1:], "date": "day"}
    project.configure(data=one)
    assert_frame_equal(project.stored(DAYS[1])[1], by_id(make_rows(100, 2)[1]))


def test_a_day_waits_for_its_rows_and_later_rows_leave_it_as_it_is(project):
    features, votes, _ = days_of(DAYS[:3])
    write_tables(project, features=features[:200], votes=votes[:100])
    assert missing_inputs(project.config, DAYS[1]) == [f"{DAYS[1]} in the column 'day' of votes.csv"]
    first = ingest(project.config, DAY).fingerprint
    write_tables(project, features=features[::-1], votes=votes)
    assert ingest(project.config, DAY).fingerprint == first
    catch_up(project.config, DAYS[2])
    assert [day.date for day in project.window(DAYS[2]).days] == DAYS[:3]
    write_tables(project, features=features.assign(amount=features.amount.mask(features.index == 5, 0)))
    assert ingest(project.config, DAY).fingerprint != first


def test_votes_with_no_date_column_serve_every_day(project):
    features, votes, _ = days_of(DAYS[:3], prefix=lambda day: f"{day.day}-")
    write_tables(project, features=features, votes=votes.drop(columns="day"))
    assert_frame_equal(project.stored(DAYS[1])[1], by_id(make_rows(100, 2, "2-")[1]))
    assert project.notes(DAYS[1]) == ""


def test_gold_of_many_days_enters_once_and_later_days_labels_wait(project):
    features, votes, truth = days_of(DAYS[:3])
    write_tables(project, features=features, votes=votes, gold=truth)
    uses = [project.check(day).gold for day in DAYS[:2]]
    assert [(use.arrived, use.total, use.unused) for use in uses] == [(100, 100, {}), (100, 200, {})]
    gold = project.window(DAYS[1]).gold
    found = set(zip(map(str, gold.dates().to_pylist()), gold.ids().to_pylist(), gold.gold.tolist(), strict=True))
    assert found == set(truth[:200][["day", "id", "label"]].itertuples(index=False))


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda days: days.mask(days.index == 3, "soon"), "column 'day': 'soon' is not a date"),
        (lambda days: days.mask(days.index < 50), "50 of 200 rows have no date"),
        (lambda days: days.map({str(DAYS[0]): "01/01/2026", str(DAYS[1]): "02/01/2026"}), "'02/01/2026' is ambiguous"),
    ],
)
def test_days_that_cannot_be_told_are_refused(project, spoil, words):
    features, votes, _ = days_of(DAYS[:2])
    write_tables(project, features=features.assign(day=spoil(features.day)), votes=votes)
    assert words in project.refusal(DAY)


def test_without_its_date_column_a_table_of_many_days_names_the_key(project):
    features, votes, _ = days_of(DAYS[:2])
    write_tables(project, features=features, votes=votes)
    project.configure(data={"date": "dya"})
    assert "no date column 'dya'" in project.refusal(DAY)
    project.configure(data={"date": None})
    assert "data.date" in project.refusal(DAY)


def test_a_column_is_read_by_the_kind_that_earlier_days_gave_it(project):
    for day, answers in zip(DAYS, [["1,2", "1,2,3"], ["1,2", "3,4"]], strict=False):
        project.write(day, features=FEATURES.assign(ticked=answers * 100), votes=VOTES)
        assert project.check(day).kinds["ticked"] == "categorical"
        assert set(project.stored(day)[0].ticked) == set(answers)


def test_a_first_day_that_comes_late_is_read_by_the_next_days_kinds(project):
    for day, answers in [(DAYS[1], ["1,2", "1,2,3"]), (DAYS[0], ["1,2", "3,4"])]:
        project.write(day, features=FEATURES.assign(ticked=answers * 100), votes=VOTES)
        assert project.check(day).kinds["ticked"] == "categorical"
