"""A day that is too large for memory is worked on in pieces. Nothing that is stored or said may depend on them."""

import errno
import gc
import resource
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from labelmill.steps.ingest import day_files
from labelmill.steps.ingest.step import ingest
from labelmill.store import pieces, sorting, spill, vote_file
from labelmill.store.feature_file import FeatureFile
from labelmill_serving import InputError
from labelmill_serving.columns import as_strings
from synthetic import DAYS, by_id, make_rows

DAY = DAYS[0]
ROWS = 400
FOLDER = "data/{date}/"


@contextmanager
def small_pieces():
    """Every table of the tests is then cut up, written to disk, and sorted in several runs."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pieces, "PIECE_ROWS", 37)
        patch.setattr(spill, "HELD_BYTES", 0)
        patch.setattr(sorting, "RUN_BYTES", 3000)
        patch.setattr(sorting, "PAGES_IN_A_RUN", 4)
        patch.setattr(sorting, "COLUMN_BYTES", 1)
        patch.setattr(day_files, "ROW_GROUP", 90)
        patch.setattr(vote_file, "GROUP_VOTES", 70)
        patch.setattr(vote_file, "BLOCK_ROWS", 64)
        yield


def as_stored(project):
    """All that later steps can know of the day."""
    verdict = project.check(DAY)
    window = project.window(DAY)
    rows = window.rows
    day = window.days[-1]
    ids = rows.ids().to_pylist()
    names = [*day.summary.columns, *(day.summary.ignored or [])]
    soft = {window.sources[place]: values for place, values in rows.soft(window.sources).items()}
    some = rows.where(np.arange(len(rows)) % 7 == 3)
    tables = {
        "features": pd.DataFrame({name: as_strings(day.column(name)).to_pylist() for name in names}, ids),
        "votes": pd.DataFrame(rows.votes(window.sources), ids, window.sources),
        "soft": pd.DataFrame(soft, ids),
        "some votes": pd.DataFrame(some.votes(window.sources), some.ids().to_pylist(), window.sources),
    }
    return day, verdict, tables


def the_same_either_way(project):
    """The day and its tables, once they have been found equal in one piece and in many."""
    whole_day, whole_verdict, whole_tables = as_stored(project)
    shutil.rmtree(project.config.store_path)
    with small_pieces():
        day, verdict, tables = as_stored(project)
    assert len(FeatureFile(day.folder / "features.parquet").group_sizes) > 1
    assert day.summary == whole_day.summary
    assert verdict == whole_verdict
    for name, table in tables.items():
        pd.testing.assert_frame_equal(table, whole_tables[name], obj=name)
    return day, {name: table.sort_index() for name, table in tables.items()}


def refusal_either_way(project):
    message = project.refusal(DAY)
    with small_pieces():
        assert project.refusal(DAY) == message
    return message


def long_form(votes, seed=0):
    long = votes.melt("id", var_name="source", value_name="label")
    return long[long.label >= 0].sample(frac=1, random_state=seed).reset_index(drop=True)


def test_wide_votes_in_another_order_than_the_features(project):
    features, votes, truth = make_rows(ROWS)
    project.write(DAY, features=features, votes=votes.sample(frac=1, random_state=0), gold=truth[:50])
    _, stored = the_same_either_way(project)
    pd.testing.assert_frame_equal(stored["votes"], by_id(votes))
    assert stored["features"].note.to_dict() == features.set_index("id").note.to_dict()


def test_wide_votes_whose_repeats_and_strays_are_far_apart(project):
    features, votes, _ = make_rows(ROWS)
    votes.loc[3, ["good", "fair"]] = [1, 0]
    again = pd.DataFrame([["r3", 0, -1, -1, -1], ["stray", 1, 1, 1, 1]], columns=votes.columns)
    project.write(DAY, features=features, votes=pd.concat([votes, again]))
    day, stored = the_same_either_way(project)
    assert stored["votes"].loc["r3", ["good", "fair"]].tolist() == [0, 0]
    strays, repeats, changes = day.summary.notes
    assert "1 of 402 rows have votes but no features, such as id 'stray' on row 402" in strays
    assert "duplicate id 'r3', on rows 4 and 401; 1 of 402 rows" in repeats
    assert "row 401: duplicate votes from 'good' on id 'r3'" in changes


@pytest.mark.parametrize("timed", [False, True])
def test_long_votes_that_change_an_answer_in_a_later_piece(project, timed):
    features, votes, _ = make_rows(ROWS)
    long = long_form(votes).assign(at=5)
    changed = long[:3].assign(label=1 - long.label[:3], at=[9, 9, 1])
    project.write(DAY, features=features, votes=pd.concat([long, long[100:110], changed]))
    project.configure(data={"votes": {"path": FOLDER + "votes.csv"} | ({"time": "at"} if timed else {})})
    day, stored = the_same_either_way(project)
    expected = by_id(votes)
    for vote in changed[: 2 if timed else 3].itertuples():
        expected.loc[vote.id, vote.source] = vote.label
    pd.testing.assert_frame_equal(stored["votes"], expected)
    (note,) = day.summary.notes
    assert f"3 of {len(long) + 13} votes change an answer" in note
    assert f"row {3 if timed else len(long) + 11}: duplicate votes" in note


def test_tables_of_every_shape_that_share_sources(project):
    features, votes, _ = make_rows(ROWS)
    scores = np.where(np.arange(ROWS) % 3, np.linspace(0, 1, ROWS).round(3), np.nan)
    hits = pd.DataFrame({"id": votes.id[votes.big_spender == 1], "rule": "big_spender"})
    project.write(
        DAY,
        features=features,
        wide=votes[["id", "good"]].assign(llm=scores),
        long=long_form(votes[["id", "fair", "coin"]]),
        hits=pd.concat([hits, hits, pd.DataFrame({"id": ["r1", "r399"], "rule": "unlisted"})]),
        later=pd.DataFrame({"id": ["r1", "r0"], "llm": [0, 1]}),
    )
    tables = [
        {"path": FOLDER + "wide.csv", "scores": {"llm": "soft"}},
        {"path": FOLDER + "long.csv"},
        {"path": FOLDER + "hits.csv", "source": "rule", "hits": {"positive": ["big_*", "silent"]}},
        {"path": FOLDER + "later.csv"},
    ]
    scores_after = pd.Series(scores, votes.id).drop("r1").dropna()
    project.configure(data={"votes": tables})
    day, stored = the_same_either_way(project)
    pd.testing.assert_frame_equal(stored["votes"][sorted(votes)[:4]], by_id(votes))
    assert stored["votes"].llm[["r0", "r1", "r2", "r3", "r398"]].tolist() == [1, 0, 0, -1, 1]
    assert stored["soft"].llm.dropna().to_dict() == pytest.approx(scores_after.to_dict())
    assert day.summary.sources["silent"].total == 0
    assert f"2 of {2 * len(hits) + 2} hits are from rules that have no class" in day.summary.notes[0]


def test_tables_of_features_that_are_joined(project):
    features, votes, _ = make_rows(ROWS)
    more = features[["id", "plan", "note"]][5:].sample(frac=1, random_state=0)
    unused = pd.DataFrame({"id": ["other"], "plan": "pro", "note": "none"})
    project.write(DAY, first=features.drop(columns="note"), more=pd.concat([unused, more]), votes=votes)
    project.configure(data={"features": [FOLDER + "first.csv", FOLDER + "more.csv"]})
    day, stored = the_same_either_way(project)
    expected = features.set_index("id").note.where(np.arange(ROWS) >= 5, "")
    assert stored["features"].note.to_dict() == expected.to_dict()
    assert "lacks 5 of the day's 400 ids, such as 'r0'" in day.summary.notes[0]

    project.write(DAY, more=more.assign(plan=more.plan.where(more.id != "r399", "other")))
    assert "column 'plan', and an earlier table of data.features has it with other" in refusal_either_way(project)


def test_an_export_that_repeats_the_features_beside_each_vote(project):
    features, votes, _ = make_rows(ROWS)
    export = long_form(votes).merge(features[["id", "note"]])
    project.write(DAY, export=export)
    path = FOLDER + "export.csv"
    shapes = {"features": {"path": path, "columns": ["note"]}, "votes": {"path": path, "source": "source"}}
    project.configure(data=shapes)
    _, stored = the_same_either_way(project)
    pd.testing.assert_frame_equal(stored["votes"], by_id(votes[votes.id.isin(export.id)]))
    assert stored["features"].note.to_dict() == dict(zip(export.id, export.note, strict=True))

    row = np.flatnonzero(export.id.duplicated())[-1]
    export.loc[row, "note"] = "edited"
    project.write(DAY, export=export)
    assert f"column 'note', row {row + 1}: the value differs" in refusal_either_way(project)


def test_a_table_of_many_days(project):
    features, votes, _ = make_rows(2 * ROWS)
    is_today = np.arange(2 * ROWS) % 2 == 0
    days = np.where(is_today, "01/01/2026", "02/01/2026")
    days[-1] = "13/01/2026"  # the only one to show that the day comes first
    project.write(DAY, features=features.assign(day=days), votes=votes)
    project.configure(data={"date": "day"})
    day, stored = the_same_either_way(project)
    pd.testing.assert_frame_equal(stored["votes"], by_id(votes[is_today]))
    assert day.summary.notes == []


def test_rules_read_a_column_as_all_of_it_would_be_read(project):
    """The first pieces of `code` look like numbers, and those of `late` and `count` have no value or no gap."""
    features, votes, _ = make_rows(ROWS)
    place = np.arange(ROWS)
    features["code"] = np.where(place < 200, "7", "x7")
    features["late"] = np.where(place < 300, np.nan, place)
    features["count"] = [*map(str, place[:-1]), ""]
    project.write(DAY, features=features, votes=votes[["id", "good"]])
    (project.folder / "lfs.py").write_text("def gaps(row):\n    return int(isinstance(row['count'], float))\n")
    rules = [
        {"name": "angry", "column": "note", "words": ["refund"], "vote": 1},
        {"name": "paid", "column": "plan", "regex": "^(pro|team)$", "vote": 1},
        {"name": "seven", "where": "code = '7'", "vote": 0},
        {"name": "later", "where": "late > 350 and id <> 'r399'", "vote": 1},
        {"python": "lfs.py:gaps"},
    ]
    project.configure(rules=rules, columns={"ignore": ["code"]})
    expected = votes[["id", "good"]].assign(
        angry=np.where(features.note.str.contains("Refund"), 1, -1),
        paid=np.where(features.plan != "free", 1, -1),
        seven=np.where(place < 200, 0, -1),
        later=np.where((place > 350) & (place < 399), 1, -1),
        gaps=1,
    )
    _, stored = the_same_either_way(project)
    pd.testing.assert_frame_equal(stored["votes"], by_id(expected))

    rules[2]["where"] = "code = 'x7'"  # an edit is applied to the stored rows
    project.configure(rules=rules)
    with small_pieces():
        *_, stored = as_stored(project)
    expected["seven"] = np.where(place < 200, -1, 0)
    pd.testing.assert_frame_equal(stored["votes"].sort_index(), by_id(expected))


def test_validation_counts_the_faults_of_every_piece(project):
    features, votes, _ = make_rows(ROWS)
    amounts = features.amount.astype(str).where(np.arange(ROWS) % 100 != 50, "unknown")
    project.write(DAY, features=features.assign(amount=amounts), votes=votes)
    project.configure(columns={"numeric": ["amount"]})
    with small_pieces():
        (finding,) = project.check(DAY).blocking
    assert "4 of 400 values are not numbers" in finding.message


@pytest.mark.parametrize(
    ("table", "column", "value", "message"),
    [
        ("features", "id", "r2", "duplicate id 'r2', on rows 3 and 391"),
        ("features", "id", "", "row 391"),
        ("votes", "id", "", "row 391"),
        ("votes", "fair", "maybe", "column 'fair', row 391: unknown vote value 'maybe'"),
        ("long", "label", "maybe", "column 'label', row 391: unknown vote value 'maybe'"),
        ("long", "source", "", "column 'source', row 391: the source is empty"),
        ("features", "plan", "gold", "failed on the row with id 'r390'"),
    ],
)
def test_a_fault_in_a_late_piece_is_named_by_its_row_in_the_file(project, table, column, value, message):
    features, votes, _ = make_rows(ROWS)
    tables = {"features": features, "votes": votes, "long": long_form(votes)}
    tables[table] = tables[table].astype({column: object})
    tables[table].loc[390, column] = value
    project.write(DAY, **tables)
    rule = {"name": "strict", "where": "case when plan = 'gold' then error('no such plan') else true end", "vote": 1}
    project.configure(data={"votes": [FOLDER + "votes.csv", FOLDER + "long.csv"]}, rules=[rule])
    assert message in refusal_either_way(project)


def test_too_many_faults_are_counted_over_all_the_pieces(project):
    features, votes, _ = make_rows(ROWS)
    project.write(DAY, features=features[np.arange(ROWS) % 50 != 49], votes=votes)
    assert "8 of 400 rows have votes but no features, such as id 'r49' on row 50" in refusal_either_way(project)


def files_held_open(folder):
    """Linux also lists those that have no name."""
    gc.collect()
    targets = [link.readlink() for link in Path("/proc/self/fd").iterdir() if link.exists()]
    return [target for target in targets if folder in target.parents]


@pytest.mark.skipif(sys.platform != "linux", reason="it looks in /proc")
def test_a_refused_day_leaves_nothing_on_the_disk(project):
    features, votes, _ = make_rows(ROWS)
    project.write(DAY, features=features, votes=votes.astype(object).assign(coin=[*votes.coin[:-1], "maybe"]))
    store = project.config.store_path
    with small_pieces(), pytest.raises(InputError, match="maybe") as refusal:
        ingest(project.config, DAY)
    assert files_held_open(store)
    assert [path for path in store.rglob("*") if not path.is_dir()] == []
    del refusal
    assert not files_held_open(store)


def test_a_disk_that_fills_while_the_pieces_wait(project):
    features, votes, _ = make_rows(ROWS)
    features.to_parquet(project.file(DAY, "features.parquet"))
    votes.to_parquet(project.file(DAY, "votes.parquet"))
    script = "from labelmill.store import spill; from labelmill.cli import main; spill.HELD_BYTES = 0; main()"
    done = subprocess.run(
        [sys.executable, "-c", script, "ingest", "--date", str(DAY)],
        cwd=project.folder,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    assert f"[Errno {errno.EFBIG}]" in message
    assert str(project.config.store_path) in message
    assert "free space" in message
    assert project.snapshot() == {}


def test_a_store_that_cannot_be_written(project):
    project.write_day(DAY, rows=ROWS)
    project.config.store_path.write_text("a file")
    with small_pieces():
        message = project.refusal(DAY)
    assert str(project.config.store_path) in message
    assert "Check the store's path, permissions" in message
