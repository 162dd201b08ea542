import numpy as np
import pandas as pd
import pytest

from labelmill.steps.ingest.step import ingest
from labelmill.store.day import Day
from labelmill.store.keys import GOLD_ASIDE_SHARE
from labelmill.store.window import open_window
from synthetic import DAYS, make_rows

KINDS = {"age": "numeric", "amount": "numeric", "note": "text", "plan": "categorical"}
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path),
}


def window_of(project, day):
    return open_window(project.config, project.check(day))


@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_same_rows(project, suffix):
    features, votes, truth = make_rows(200)
    for name, table in {"features": features, "votes": votes[::-1], "gold": truth[:60]}.items():
        WRITERS[suffix](table, project.file(DAYS[0], f"{name}.{suffix}"))
    assert project.check(DAYS[0]).kinds == KINDS
    rows = window_of(project, DAYS[0]).rows
    order = rows.ids().to_pylist()
    read, written = rows.features(KINDS).to_pandas(), features.set_index("id").loc[order]
    for name in KINDS:
        pd.testing.assert_series_equal(read[name], written[name], check_index=False, check_dtype=False)
    assert rows.votes(["good", "coin"]).tolist() == votes.set_index("id").loc[order, ["good", "coin"]].values.tolist()
    assert rows.gold.tolist() == truth[:60].set_index("id").label.reindex(order, fill_value=-1).tolist()


@pytest.mark.parametrize("names", [("id", "source", "label"), ("task", "worker", "label")])
def test_long_votes_equal_wide_votes(project, names):
    features, votes, _ = make_rows(100)
    project.write(DAYS[0], features=features, votes=votes)
    project.write(DAYS[1], features=features, votes=votes.melt("id").query("value >= 0").set_axis(names, axis=1))
    wide, long = (ingest(project.config, day) for day in DAYS[:2])
    sources = list(wide.result.sources)
    assert np.array_equal(*(Day(DAYS[0], day.folder, day.result).votes(sources) for day in (wide, long)))


def test_a_window_holds_recent_days_and_recurring_ids_stay_on_one_side(project):
    project.configure(data={"window_days": 2})
    for seed, day in enumerate(DAYS[:3]):
        features, votes, _ = make_rows(300, seed)
        project.write(day, features=features, votes=votes)
        window = window_of(project, day)
    assert [day.date for day in window.days] == DAYS[1:3]
    aside = window.for_the_gate["proxy_auc"]
    assert len(window.training) + len(aside) == 600
    assert 30 < len(aside) < 100
    assert not np.isin(aside.keys, window.training.keys).any()


def test_late_gold_finds_its_row_and_the_latest_label_wins(project):
    features, votes, _ = make_rows(100)
    for day in DAYS[:3]:
        project.write(day, features=features, votes=votes)
    project.write(DAYS[0], gold=pd.DataFrame({"id": ["r1", "r2"], "label": [0, 1]}))
    late = {"id": ["r1", "r3", "nobody"], "label": [1, 0, 1], "date": [DAYS[0], None, None]}
    project.write(DAYS[2], gold=pd.DataFrame(late))
    verdict = [project.check(day) for day in DAYS[:3]][-1]
    gold = open_window(project.config, verdict).gold
    dates = [day.date for day, rows in gold.parts for _ in rows]
    found = set(zip(dates, gold.ids().to_pylist(), gold.gold.tolist(), strict=True))
    assert found == {(DAYS[0], "r1", 1), (DAYS[0], "r2", 1), (DAYS[2], "r3", 0)}
    assert any("1 of 5 gold labels are unmatched" in warning for warning in verdict.warnings)


def test_most_gold_is_set_aside_and_the_rest_is_for_tuning(project):
    project.write_day(DAYS[0], rows=2000, gold=1000)
    window = window_of(project, DAYS[0])
    tuning, gate = window.training.keys[window.training.gold >= 0], window.for_the_gate["gold_auc"].keys
    assert len(tuning) + len(gate) == 1000
    assert len(gate) == pytest.approx(1000 * GOLD_ASIDE_SHARE, abs=50)
    assert not np.isin(gate, window.training.keys).any()


def _empty(project, name):
    project.file(DAYS[1], name).write_bytes(b"")


FAULTS = {
    "missing day": (lambda p, f, v, g: p.file(DAYS[1], "votes.csv").unlink(), ["missing", "votes"]),
    "duplicate ids": (lambda p, f, v, g: p.write(DAYS[1], features=pd.concat([f, f[3:4]])), ["duplicate id", "-3'"]),
    "stray votes": (lambda p, f, v, g: p.write(DAYS[1], features=f[5:]), ["votes.csv", "5 of 400", "no features"]),
    "unknown vote": (lambda p, f, v, g: p.write(DAYS[1], votes=v.assign(fair=7)), ["votes.csv", "'fair'", "'7'"]),
    "one-class votes": (lambda p, f, v, g: p.write(DAYS[1], votes=v.replace(0, -1)), ["one class", "data.unvoted"]),
    "unknown gold": (lambda p, f, v, g: p.write(DAYS[1], gold=g.assign(label=7)), ["gold.csv", "'7'"]),
    "empty file": (lambda p, f, v, g: _empty(p, "features.csv"), ["features.csv", "empty"]),
    "header only": (lambda p, f, v, g: p.write(DAYS[1], votes=v[:0]), ["votes.csv", "no rows"]),
    "no id column": (lambda p, f, v, g: p.write(DAYS[1], features=f.drop(columns="id")), ["no id column"]),
    "bad key": (lambda p, f, v, g: p.configure(gate={"tolerence": 0.1}), ["tolerence", "Did you mean 'tolerance'"]),
    "bad value": (lambda p, f, v, g: p.configure(gate={"min_auc": 55}), ["gate.min_auc", "55"]),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_bad_input_exits_2_and_leaves_the_store_alone(project, fault):
    project.write_day(DAYS[0])
    project.check(DAYS[0])
    before, config, (spoil, words) = project.snapshot(), project.path.read_text(), FAULTS[fault]
    spoil(project, *project.write_day(DAYS[1]))
    outcome = project.run(DAYS[1], status=2)
    assert outcome["status"] == "error"
    assert all(word in outcome["reason"] for word in words), outcome["reason"]
    project.path.write_text(config)
    assert project.snapshot() == before


@pytest.mark.parametrize(("date", "words"), [("2999-01-01", "in the future"), ("yesterday", "YYYY-MM-DD")])
def test_a_bad_date_is_refused(project, date, words):
    assert words in project.run(date, status=2)["reason"]
    assert not project.config.store_path.exists()


def test_the_store_cannot_be_a_url(project):
    project.configure(store="s3://bucket/store")
    assert "locks and renames" in project.run(DAYS[0], status=2)["reason"]
