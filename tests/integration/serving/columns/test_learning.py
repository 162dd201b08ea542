"""What a model makes of each kind of column, and how the report and an explanation show it."""

import datetime as dt
import json
import shutil
import unicodedata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import roc_auc_score

from mixed_columns import DIRECTION, MONDAY, PHRASES, WIDTH, make_reviews, make_table, make_votes
from synthetic import DAYS, Project


def scores_of(scorer, **columns):
    """Every other column is missing."""
    rows = len(next(iter(columns.values())))
    return scorer.score(pa.table({column.name: pa.nulls(rows) for column in scorer.columns} | columns))


def test_typed_columns_take_their_kinds_from_their_types(scorer):
    by_kind = {}
    for column in scorer.columns:
        by_kind.setdefault(column.kind, []).append(column.name)
    assert by_kind == {
        "numeric": ["amount", "device.cores", "price", "wait"],
        "categorical": ["country", "device.mobile", "grade", "member", "plan", "ticked"],
        "text": ["review"],
        "time": ["created", "paid"],
        "tags": ["labels"],
        "vector": ["embedding"],
    }


def test_an_embedding_ranks_nearly_as_well_as_its_true_direction(scorer):
    table, truth = make_table(1000, seed=1)
    best = roc_auc_score(truth, np.array(table["embedding"].to_pylist()) @ DIRECTION)
    assert roc_auc_score(truth, scores_of(scorer, embedding=table["embedding"])) > best - 0.04 > 0.75


@pytest.mark.parametrize("language", PHRASES)
def test_unseen_texts_are_ranked_in_any_script(scorer, language):
    pleased = np.arange(200) % 2
    reviews = make_reviews(np.random.default_rng(1), pleased, [language] * 200)
    assert roc_auc_score(pleased, scores_of(scorer, review=reviews)) > 0.9


def test_hours_and_weekdays_carry_over_to_a_later_week(scorer):
    monday = MONDAY + dt.timedelta(weeks=30)
    by_day = scores_of(scorer, created=[monday + dt.timedelta(days=day, hours=12) for day in range(7)])
    assert by_day[5:].min() > by_day[:5].max()
    by_hour = scores_of(scorer, paid=[monday + dt.timedelta(hours=hour) for hour in [*range(4), *range(10, 16)]])
    assert by_hour[:4].min() > by_hour[4:].max()


@pytest.mark.parametrize(
    ("column", "negative", "positive"),
    [("country", None, "NA"), ("ticked", "1.2", "1,2"), ("grade", "0", "2"), ("labels", ["new"], ["常連"])],
)
def test_declared_categories_and_tags_are_told_apart(scorer, column, negative, positive):
    low, high = scores_of(scorer, **{column: [negative, positive]})
    assert high > low + 0.01


@pytest.mark.parametrize(("column", "value"), [("review", "phở-bò tuyệt-vời"), ("plan", "café")])
def test_composed_and_decomposed_accents_score_alike(scorer, column, value):
    forms = [unicodedata.normalize(form, value) for form in ("NFC", "NFD")]
    composed, decomposed, missing = scores_of(scorer, **{column: [*forms, None]})
    assert decomposed == pytest.approx(composed, abs=1e-6)
    assert decomposed != pytest.approx(missing, abs=1e-3)


def test_an_explanation_shows_a_time_and_the_start_of_a_vector(mixed):
    row = make_table(3000, seed=0)[0].to_pylist()[7]
    shown = json.loads(mixed.cli("explain", row["id"], "--json").stdout)["features"]
    assert dt.datetime.fromisoformat(shown["created"]) == row["created"]
    assert shown["embedding"].startswith(f"[{row['embedding'][0]:.4g}, ")
    assert shown["embedding"].endswith(f"... {WIDTH} numbers]")


def test_the_report_slices_by_every_kind_and_plots_a_vectors_and_a_times_drift(mixed, tmp_path):
    first = Path(mixed.cli("report", "--no-open").stdout.strip())
    slices = next(first.parent.rglob("slices.csv")).read_text()
    assert all(words in slices for words in ('"UTC hour 0 to ', '"embedding","norm ', '"app, new"', '"NA"'))

    project = Project(shutil.copytree(mixed.folder, tmp_path / "project"))
    table, truth = make_table(600, seed=2)
    moved = {
        "embedding": list(np.array(table["embedding"].to_pylist()) + 1),
        "paid": table["paid"].to_numpy() + 6 * 3_600_000,
    }
    features = pa.table(dict(zip(table.column_names, table.columns, strict=True)) | moved).drop_columns("amount")
    pq.write_table(features, project.file(DAYS[1], "features.parquet"))
    pq.write_table(make_votes(table["id"], truth), project.file(DAYS[1], "votes.parquet"))
    page = Path(project.run(DAYS[1], status=3)["report"])  # the missing column spares the test a training run
    drifted = {finding.subject for finding in project.check(DAYS[1]).findings if finding.code == "drift"}
    assert drifted == {"embedding", "paid"}
    shifts = next(page.parent.rglob("shifts.csv")).read_text()
    assert all(words in shifts for words in ("projection ", "UTC hour "))


def test_every_kind_of_column_is_explained(mixed, tmp_path):
    table, truth = make_table(30, seed=5)
    pq.write_table(table, tmp_path / "rows.parquet")
    rows = json.loads(mixed.cli("explain", "--input", tmp_path / "rows.parquet", "--json").stdout)["explanations"]
    embedding = [part["effect"] for row in rows for part in row["columns"] if part["column"] == "embedding"]
    assert roc_auc_score(truth, embedding) > 0.75
    words = [part for row in rows for part in row["words"]]
    assert np.mean([part["effect"] for part in words if (part["column"], part["word"]) == ("labels", "常連")]) > 0
    assert np.mean([part["effect"] for part in words if part["word"] in set("香美味")]) > 0
