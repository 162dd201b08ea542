import json

import pandas as pd
import pytest

from labelmill.store import spill
from synthetic import DAYS


def changes(shown, *keys):
    changed = {name: rule["change"] for name, rule in shown["rules"].items() if rule["change"]}
    return {name: tuple(change[key] for key in keys) for name, change in changed.items()}


def test_new_edited_and_removed_rules(bench, look):
    bench.write_rows(gold=True)
    first = look(bench)
    assert first["first_look"]
    bench.configure(
        rules=[
            {"name": "plug", "column": "text", "words": ["my channel", "see"], "vote": "spam"},
            {"name": "song", "column": "text", "words": ["song"], "vote": "spam"},
            {"name": "liked", "where": "likes > 7", "vote": "ham"},
        ]
    )
    shown = look(bench)
    assert changes(shown, "status", "gained", "lost", "switched", "coverage_then") == {
        "plug": ("edited", 20, 40, 0, 0.5),
        "song": ("edited", 0, 0, 40, 2 / 6),
        "liked": ("new", None, None, None, None),
    }
    plug = shown["rules"]["plug"]
    assert plug["change"]["gold_accuracy_then"] == first["rules"]["plug"]["gold_accuracy"] < plug["gold_accuracy"]
    assert shown["removed"] == ["link"]
    assert "Nothing has changed" in bench.cli("rules").stdout


def test_a_change_of_data_is_not_an_edit(bench, look):
    look(bench)
    rows = pd.read_csv(bench.folder / "rows.csv")
    rows.loc[5, "text"] = "a song"
    rows[::-1].to_csv(bench.folder / "rows.csv", index=False)
    bench.edit("link", regex="http://a")
    assert changes(look(bench), "status", "same_data", "gained", "lost") == {
        "link": ("edited", False, 0, 20),
        "song": ("data", False, 1, 0),
    }
    bench.write_rows(extra=["subscribe"] * 30)
    text = " ".join(bench.cli("rules").stdout.split())
    assert "plug: the data changed: coverage 50.0% on other rows -> 60.0%" in text


def test_reordering_the_classes_changes_no_rule(bench, look):
    look(bench)
    bench.configure(data={"classes": ["spam", "ham"]})
    assert changes(look(bench), "status") == {}


def test_only_the_function_that_was_edited_is(bench, look):
    code = "from limits import MANY\ndef liked(x): return 0 if x.likes > MANY else -1\n"
    code += "def brief(x): return 0 if len(x.text) < %d else -1\nLFS = [liked, brief]\n"
    (bench.folder / "lfs.py").write_text(code % 6)
    (bench.folder / "limits.py").write_text("MANY = 8")
    bench.add({"python": "lfs.py:LFS"})
    look(bench)
    (bench.folder / "lfs.py").write_text(code % 12)
    assert changes(look(bench), "status", "gained") == {"brief": ("edited", 20)}
    (bench.folder / "limits.py").write_text("MANY = 7")
    assert changes(look(bench), "status", "gained") == {"liked": ("edited", 12)}


def test_a_rule_that_breaks_is_compared_with_its_last_working_look(bench, look):
    look(bench)
    bench.edit("link", column="txet")
    assert look(bench, status=2)["removed"] == []
    bench.edit("link", column="text", regex="http://a")
    assert changes(look(bench), "status", "lost") == {"link": ("edited", 20)}


def test_a_look_at_one_rule_lists_its_rows_gained_and_lost_and_leaves_the_others(bench, look):
    look(bench)
    bench.edit("plug", words=["my channel", "first", "song"])
    bench.edit("link", regex="http://a")
    shown = look(bench, "plug", "--rows", 99)
    assert {row["values"]["text"] for row in shown["gained"]["rows"]} == {"first", "what a song"}
    assert {row["values"]["text"] for row in shown["lost"]["rows"]} == {"subscribe at http://b.example"}
    assert list(changes(look(bench), "status")) == ["link"]


def test_a_new_day_moves_the_sources_in_files(project, look):
    project.write_day(DAYS[0])
    before = look(project)["rules"]["good"]["coverage"]
    project.write_day(DAYS[1])
    change = changes(look(project), "status", "gained", "date_then", "coverage_then")["good"]
    assert change == ("data", None, str(DAYS[0]), before)


@pytest.mark.parametrize("content", ["", "[]", '{"format": 99}', '{"format": 1, "sources": {"link": 1}}'])
def test_a_damaged_record_makes_a_first_look(bench, look, content):
    look(bench)
    (bench.config.store_path / "looks" / "comments.json").write_text(content)
    result = bench.cli("rules", "--json")
    assert json.loads(result.stdout)["first_look"]
    assert "first look" in result.stderr
    assert not look(bench)["first_look"]


def test_damaged_votes_in_the_record_only_lose_the_rows_gained(bench, look):
    look(bench)
    path = bench.config.store_path / "looks" / "comments.json"
    record = json.loads(path.read_text())
    record["sources"]["link"]["votes"] = "é!"
    path.write_text(json.dumps(record))
    bench.edit("link", regex="http://a")
    assert changes(look(bench), "status", "lost") == {"link": ("edited", None)}


@pytest.mark.parametrize("held_bytes", [spill.HELD_BYTES, 0], ids=["small tables", "tables that wait on disk"])
def test_a_store_that_cannot_be_written_is_only_a_warning(bench, monkeypatch, held_bytes):
    monkeypatch.setattr(spill, "HELD_BYTES", held_bytes)
    bench.write_rows(gold=True)
    bench.config.store_path.write_text("a file in the folder's place")
    result = bench.cli("rules")
    assert result.exit_code == 0
    assert "50.0%" in result.stdout
    assert "cannot be written" in result.stderr
