"""Files as people save them read as the clean ones do, or are refused with the cause."""

import datetime as dt
import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from labelmill import predict
from labelmill.steps.ingest.labels import read_gold
from labelmill.store.window import open_window
from saved_files import SAVED, text, workbook
from synthetic import DAYS, Project, make_rows


def tables():
    features, votes, truth = make_rows(200)
    features.loc[:9, ["plan", "note"]] = ["café", "déjà vu"]
    features.loc[10:12, ["plan", "note"]] = None
    return {"features": features, "votes": votes, "gold": truth[:80].assign(date=DAYS[0])}


def learned_from(project, day=DAYS[0]):
    """All that training would be given."""
    verdict = project.check(day)
    window = open_window(project.config, verdict)
    features, sources = window.rows.features(verdict.kinds), window.sources
    return [c.to_pylist() for c in features.columns], window.rows.votes(sources).tolist(), window.rows.gold.tolist()


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("clean") / "project")
    project.write(DAYS[0], **tables())
    return learned_from(project)


@pytest.mark.parametrize("way", SAVED)
def test_features_votes_and_gold(project, clean, way):
    for name, table in tables().items():
        project.file(DAYS[0], f"{name}.csv").write_bytes(SAVED[way](table))
    assert learned_from(project) == clean


@pytest.mark.parametrize("options", [{}, {"indent": 2}, {"lines": True}], ids=str)
def test_json_files_as_pandas_and_spark_write_them(project, clean, options):
    for name, table in tables().items():
        table.astype({"date": str} if name == "gold" else {}).to_json(
            project.file(DAYS[0], f"{name}.json"), orient="records", **options
        )
    assert learned_from(project) == clean


@pytest.mark.parametrize("way", SAVED)
def test_the_input_of_predict(two_days, tmp_path, way):
    for name, content in {
        "clean": text(tables()["features"]).encode(),
        "saved": SAVED[way](tables()["features"]),
    }.items():
        (tmp_path / name).write_bytes(content)
        predict(two_days.config, tmp_path / name, tmp_path / f"{name}.csv")
    assert (tmp_path / "saved.csv").read_text() == (tmp_path / "clean.csv").read_text()


@pytest.mark.parametrize(
    "spelled",
    [
        ("1.0", "0.0", "-1.0"),
        ("TRUE", "false", ""),
        ("yes", "No", "NA"),
        ("+1", "-1", "0"),
        ("1.0e+00", "0E+00", "-1E+00"),
    ],
)
def test_votes_in_other_spellings(project, clean, spelled):
    if spelled[0] == "+1":
        project.configure(data={"vote_values": {"positive": [1], "negative": [-1], "abstain": [0]}})
    project.write(
        DAYS[0], **tables() | {"votes": tables()["votes"].replace(dict(zip((1, 0, -1), spelled, strict=True)))}
    )
    assert learned_from(project) == clean


@pytest.mark.parametrize(
    "spelled", ["2026/01/01", "01.01.2026", "1 Jan 2026", "20260101", "1/1/2026", "2026-01-01 08:30"]
)
def test_golds_dates_in_other_spellings(project, clean, spelled):
    project.write(DAYS[0], **tables() | {"gold": tables()["gold"].assign(date=spelled)})
    assert learned_from(project) == clean


def test_a_spark_folder(project, clean):
    project.configure(data={"features": "data/{date}/parts"})
    project.write(DAYS[0], votes=tables()["votes"], gold=tables()["gold"])
    for number, part in enumerate([tables()["features"][:50], tables()["features"][50:]]):
        part.to_parquet(project.file(DAYS[0], f"parts/part-{number}.snappy.parquet"))
    for name in ("_SUCCESS", ".part-0.crc", "part-9.csv", "_temporary"):
        project.file(DAYS[0], f"parts/{name}").touch()
    assert "missing" in project.run(DAYS[0], status=2)["reason"]
    project.file(DAYS[0], "parts/_temporary").unlink()
    assert learned_from(project) == clean


def test_ids_keep_their_zeros_and_digits_and_join_across_types(project):
    features, votes, _ = make_rows(100)
    long_ids = np.arange(100) + 9_000_000_000_000_000_000
    features.assign(id=long_ids).to_parquet(project.file(DAYS[0], "features.parquet"))
    project.write(DAYS[0], votes=votes.assign(id=long_ids.astype(str)))
    padded = ["007", "07", *map(str, range(98))]
    project.write(DAYS[1], features=features.assign(id=padded), votes=votes.assign(id=padded))
    project.check(DAYS[0])
    assert set(open_window(project.config, project.check(DAYS[1])).rows.ids().to_pylist()) == {
        *map(str, long_ids),
        *padded,
    }


def test_a_column_may_change_its_type_and_a_tiny_day_is_not_drift(project):
    project.configure(validation={"tfdv": "require"})
    codes = []
    for day, (rows, age) in zip(DAYS, [(400, int), (400, float), (400, None), (10, int)], strict=False):
        features, votes, _ = make_rows(rows, seed=day.day)
        features["age"] = features.age.fillna(40).astype(age) if age else None
        features.to_parquet(project.file(day, "features.parquet"))
        project.write(day, votes=votes)
        verdict = project.check(day)
        assert (verdict.blocking, verdict.kinds["age"]) == ([], "numeric")
        codes.append({finding.code for finding in verdict.findings} - {"silent_source"})
    assert codes[1:] == [set(), {"empty_column"}, {"too_few_rows"}]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("features", 'id,amount\na,"1,234"\nb,"5,678"\n', "'1,234' is ambiguous"),
        ("features", "id;amount;age\na;1,5;1.234\nb;2,25;7\n", "'1.234' is ambiguous"),
        ("features", "id,amount\n1.23457E+18,1\n", "rounds long ids"),
        ("features", workbook(pd.DataFrame({"id": [9 * 10**18], "amount": 1})), "rounds long ids"),
        ("features", 'id,note\na,"never closed\nb,x\n', "quote is never closed"),
        ("features", "id,amount,age\na,1,2\nb,1", "Expected 3 columns"),
        ("features", "id,note\na,Á\n".encode() + b"b,\xe9\n", "not UTF-8"),
        ("features", gzip.compress(b"id,amount\n" * 100)[:-9], "whole"),
        ("features", b"PAR1" + b"\1" * 100, "whole"),
        ("features", b"PK\x03\x04" + b"\1" * 100, "not a workbook"),
        ("features", "id," + ",".join(f"c{n}" for n in range(10_001)) + "\n", "the limit is 10000"),
        ("features", "id,note\na," + "x" * (2 << 20) + "\n", "limit of 1 MiB"),
        ("features", "id,note\na," + "x" * (17 << 20) + "\n", "longer than 8 MiB"),
        ("votes", "id,source,label\n" + "".join(f"r0,s{n},1\n" for n in range(5001)), "1 to 5000"),
        ("gold", "id,label,date\nr0,1,01/02/2026\n", "'01/02/2026' is ambiguous"),
        ("gold", "id,label,date\nr0,1,soon\n", "'soon' is not a past date"),
    ],
    ids=lambda value: value if len(value) < 30 and isinstance(value, str) else "",
)
def test_what_cannot_be_read_for_certain_is_refused_with_its_cause(project, name, content, words):
    project.write(DAYS[60], **tables())
    project.file(DAYS[60], f"{name}.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    reason = project.run(DAYS[60], status=2)["reason"]
    assert f"{name}.csv" in reason
    assert words in reason
    assert not project.config.store_path.exists()


def test_predict_warns_of_categories_spelled_another_way(two_days, tmp_path):
    make_rows(50)[0].assign(plan="PRO").to_csv(tmp_path / "rows.csv")
    assert "such as 'PRO'" in two_days.cli("predict", tmp_path / "rows.csv", "-o", "-").stderr


def test_a_date_feature_is_one_category_however_it_is_spelled(project):
    features, votes, _ = make_rows(60)
    project.write(
        DAYS[0], features=features.assign(since=["2025-03-04", "04.03.2025", dt.datetime(2025, 3, 4)] * 20), votes=votes
    )
    assert set(learned_from(project)[0][-1]) == {"2025-03-04"}


@pytest.mark.parametrize(
    ("spell", "words"),
    [
        (lambda row: f"{1 + row % 12}/3/2025", "day or the month first"),
        (lambda row: f"{row}.5 kg", "drop the unit"),
        (lambda row: f"{row}.5" if row % 10 else "#DIV/0!", "'#DIV/0!'"),
    ],
)
def test_a_column_that_may_be_misread_is_named(project, spell, words):
    features, votes, _ = make_rows(40)
    project.write(DAYS[0], features=features.assign(odd=[spell(row) for row in range(40)]), votes=votes)
    (finding,) = project.check(DAYS[0]).findings
    assert (finding.subject, words in finding.message) == ("odd", True)


@pytest.mark.parametrize("spelled", [("13/01/2026", "01/02/2026"), ("01/13/2026", "02/01/2026")])
def test_one_gold_date_settles_how_the_others_are_read(project, spelled):
    gold = pa.table({"id": ["a", "b"], "label": [1, 0], "date": spelled})
    read = read_gold(gold, "gold.csv", project.config.data, DAYS[60])
    assert read.labels["date"].to_pylist() == [DAYS[12], DAYS[31]]
