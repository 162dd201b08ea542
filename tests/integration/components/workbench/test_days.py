import datetime as dt
import shutil

import pandas as pd
import pytest

from labelmill.config.dates import fill_date
from labelmill.pipeline.workbench import load_sheet
from synthetic import DAYS, make_rows

ANGRY = {"name": "angry", "column": "note", "words": ["refund"], "vote": 1}


@pytest.mark.parametrize(
    "pattern", ["in/{date}/rows.csv", "in/rows_{date:%Y%m%d}*.csv", "{date:%Y/%m}/{date:%d}.csv", "dt={date}/"]
)
def test_the_latest_day_is_found_in_the_paths(bench, look, pattern):
    for day in (dt.date(2025, 12, 31), dt.date(2026, 1, 2), dt.date.today() + dt.timedelta(5)):
        path = bench.folder / fill_date(pattern, day).replace("*", "") / ("part.csv" if pattern.endswith("/") else "")
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(bench.folder / "rows.csv", path)
    bench.configure(data={"features": pattern})
    assert look(bench)["date"] == "2026-01-02"
    assert look(bench, "--date", "2025-12-31")["date"] == "2025-12-31"


def test_the_latest_day_is_found_in_a_column(bench, look):
    rows = pd.read_csv(bench.folder / "rows.csv")
    rows.assign(day=[DAYS[3]] * 30 + [DAYS[1]] * 90).to_csv(bench.folder / "rows.csv", index=False)
    bench.configure(data={"date": "day"})
    shown = look(bench)
    assert (shown["date"], shown["rows"]) == (str(DAYS[3]), 30)


def test_a_day_that_awaits_its_votes_is_shown_only_on_request(project, look):
    project.configure(rules=[ANGRY])
    project.write_day(DAYS[0])
    project.write(DAYS[1], features=make_rows(50)[0])
    shown = look(project)
    assert (shown["date"], len(shown["rules"])) == (str(DAYS[0]), 5)
    assert str(DAYS[1]) in shown["notes"][0]
    shown = look(project, "--date", DAYS[1])
    assert (list(shown["rules"]), shown["removed"]) == (["angry"], [])
    assert f"the votes in data/{DAYS[1]}/votes.*" in shown["run_needs"]


def test_no_rows_is_a_plain_error(project):
    for arguments, words in [([], "found no day with rows in data/{date}"), (["--date", DAYS[0]], "nothing matches")]:
        result = project.cli("rules", *arguments)
        assert result.exit_code == 2
        assert words in result.stderr


def test_votes_and_gold_in_the_features_file_are_no_columns(project):
    features, votes, truth = make_rows(60)
    features.merge(votes).merge(truth).to_csv(project.folder / "all.csv", index=False)
    project.configure(data=dict.fromkeys(["features", "votes", "gold"], "all.csv") | {"sources": list(votes)[1:]})
    sheet = load_sheet(project.config)
    assert sheet.table.column_names == list(features)[1:]
    assert sheet.gold.tolist() == truth.label.tolist()
    assert sheet.votes.tolist() == votes[sheet.sources].to_numpy().tolist()


def test_a_stored_day_whose_files_are_gone_gets_the_rules_as_they_are_now(project, look):
    project.configure(rules=[ANGRY, ANGRY | {"name": "dropped"}])
    project.write_day(DAYS[0], gold=200)
    project.check(DAYS[0])
    project.configure(rules=[ANGRY | {"words": ["thanks"]}])
    from_files = look(project)
    stored = project.snapshot()
    shutil.rmtree(project.folder / "data")
    from_store = look(project)
    assert from_store["origin"] == "the store"
    assert from_store["rules"] == from_files["rules"]
    assert "dropped" not in from_store["rules"]
    assert from_store["rules"]["angry"]["coverage"] > 0.6
    assert project.snapshot() == stored


def test_late_gold_counts_on_the_rows_of_its_own_day(project, look):
    project.configure(rules=[ANGRY])
    features, votes, truth = project.write_day(DAYS[0])
    project.check(DAYS[0])
    project.write_day(DAYS[1])
    project.write(DAYS[1], gold=truth)
    before_the_run = look(project)
    window = project.window(DAYS[1])
    gates = set(window.for_the_gate["gold_auc"].ids().to_pylist())
    is_open = ~truth.id.isin(gates)
    assert before_the_run["gold"] == {
        "used": 400 - len(gates),
        "from_earlier_days": 400 - len(gates),
        "held_back": len(gates),
    }
    shown = look(project)["rules"]
    assert shown == before_the_run["rules"]
    assert shown["good"]["gold_accuracy"] == (votes.good == truth.label)[is_open & (votes.good >= 0)].mean()
    is_angry = features.note.str.contains("Refund")
    errors = look(project, "angry", "--rows", 400)["errors"]["rows"]
    assert {row["id"] for row in errors} == set(truth.id[is_open & is_angry & (truth.label == 0)])
    assert {row["date"] for row in errors} == {str(DAYS[0])}

    project.configure(data={"since": {"good": DAYS[1]}})
    assert look(project)["rules"]["good"]["gold_votes"] == 0


def test_a_row_that_is_sent_again_counts_once_and_stays_held_back(project, look):
    features, votes, truth = make_rows(200)
    for day in DAYS[:3]:
        project.write(day, features=features, votes=votes, **({"gold": truth} if day < DAYS[2] else {}))
        window = project.window(day)
    gates = set(window.for_the_gate["gold_auc"].ids().to_pylist())
    for day in DAYS[1:3]:
        shown = look(project, "good", "--rows", 200, "--date", day)
        assert (shown["gold"]["used"], shown["gold"]["held_back"]) == (200 - len(gates), len(gates))
        assert {row["id"] for row in shown["fires"]["rows"]} == set(votes.id[votes.good >= 0]) - gates


def test_a_corrected_gold_file_replaces_the_ledgers_labels(project):
    _, _, truth = project.write_day(DAYS[0], gold=100)
    project.check(DAYS[0])
    project.write(DAYS[0], gold=truth[:50].assign(label=1 - truth.label))
    assert load_sheet(project.config).gold.tolist() == [*(1 - truth.label[:50]), *[-1] * 350]
