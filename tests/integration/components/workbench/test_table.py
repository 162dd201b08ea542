import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import binomtest

from labelmill.store.keys import keys_of, set_aside
from synthetic import DAYS


def is_the_gates(ids):
    return set_aside(keys_of(pa.array(list(ids))), has_gold=True)


def test_the_table_needs_no_run_and_stores_only_the_look(bench, look):
    shown = look(bench)
    figures = {name: (r["classes"], r["votes"], r["overlaps"], r["conflicts"]) for name, r in shown["rules"].items()}
    assert figures == {
        "link": (["spam"], 40, 1 / 6, 0),
        "plug": (["spam"], 60, 2 / 6, 1 / 6),
        "song": (["ham"], 40, 1 / 6, 1 / 6),
    }
    assert shown["rules"]["plug"]["coverage"] == 0.5
    assert (shown["rows"], shown["date"], shown["origin"]) == (120, None, "rows.csv")
    assert (shown["covered"], shown["uncovered_rows"], shown["run_needs"]) == (pytest.approx(5 / 6), 20, [])
    assert shown["classes"]["spam"] == {"sources": 2, "rows": 80, "coverage": 4 / 6}
    assert [path.name for path in bench.snapshot()] == ["comments.json"]


def test_it_imports_nothing_that_the_base_install_lacks(bench):
    bench.write_rows(gold=True)
    bench.add({"name": "liked", "where": "likes > 7", "vote": "ham"})
    program = """
import sys
class Absent:
    def find_spec(self, name, *_):
        if name in ("tensorflow", "keras", "scipy", "sklearn", "pandas", "jinja2", "onnx"):
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Absent())
from labelmill.cli import main
main()
"""
    done = subprocess.run([sys.executable, "-c", program, "rules", "plug"], cwd=bench.folder, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"[[subscribe]]" in done.stdout


def test_accuracy_is_on_the_gold_that_the_gate_does_not_use(bench, look):
    rows = bench.write_rows(gold=True)
    is_open = ~is_the_gates(rows.id)
    voted = rows.text[is_open & rows.text.str.contains("ubscribe")]
    right = int((~voted.str.contains("song")).sum())
    interval = binomtest(right, len(voted)).proportion_ci(0.9, "wilson")
    shown = look(bench)
    plug = shown["rules"]["plug"]
    assert 0 < right < len(voted) == plug["gold_votes"]
    assert [plug["gold_accuracy"], plug["gold_low"], plug["gold_high"]] == pytest.approx(
        [right / len(voted), *interval]
    )
    assert shown["gold"] == {"used": is_open.sum(), "from_earlier_days": 0, "held_back": (~is_open).sum()}


def test_nothing_shown_depends_on_the_gates_labels(bench, look):
    rows = bench.write_rows(gold=True)
    views = [(), ("plug", "--rows", 500), ("song", "--rows", 500), ("--uncovered", "--rows", 500)]
    look(bench)
    before = [look(bench, *view) for view in views]
    gold = pd.read_csv(bench.folder / "gold.csv")
    gold["label"] = gold.label.mask(is_the_gates(gold.id), gold.label.map({"ham": "spam", "spam": "ham"}))
    gold.to_csv(bench.folder / "gold.csv", index=False)
    assert [look(bench, *view) for view in views] == before

    lists = [view[key] for view in before for key in ("fires", "conflicts", "errors", "uncovered") if key in view]
    listed = {row["id"] for selection in lists for row in selection["rows"]}
    assert listed == set(rows.id[~is_the_gates(rows.id) & ~rows.text.str.startswith("see")])


@pytest.mark.parametrize(
    ("rules", "need", "lacking"),
    [
        ([], "votes for at least two classes", ["ham", "spam"]),
        ([{"name": "none", "column": "text", "words": ["zebra"], "vote": 1}], "there are none yet", ["ham", "spam"]),
        ([{"name": "one", "column": "text", "words": ["song"], "vote": 1}], "votes for a second class", ["ham"]),
    ],
)
def test_what_a_run_would_refuse_is_shown(bench, look, rules, need, lacking):
    bench.configure(rules=rules)
    shown = look(bench)
    assert [rule["classes"] for rule in shown["rules"].values()] == [["spam"]] * len(rules)
    assert shown["classes_without_votes"] == lacking
    assert need in " ".join(bench.cli("rules").stdout.split())
    assert look(bench, "--uncovered")["uncovered"]["total"] == shown["uncovered_rows"]


def test_one_class_is_enough_where_rows_without_votes_are_the_other(bench, look):
    bench.configure(data={"unvoted": "ham"}, rules=[{"name": "one", "column": "text", "words": ["song"], "vote": 1}])
    assert look(bench)["run_needs"] == []


def test_faulty_rules_are_named_and_the_others_shown(bench, look):
    (bench.folder / "lfs.py").write_text(
        "def fine(row):\n    print('noise')\n    return 'ham' if row.likes == 0 else None\n"
        "def broken(row):\n    return 1 // (3 - row.likes) and -1\n"
        "LFS = [fine, broken]\n"
    )
    bench.add({"name": "typo", "column": "txet", "regex": "a", "vote": 1}, {"python": "lfs.py:LFS"})
    bench.add({"python": "absent.py:LFS"})
    shown = look(bench, status=2)
    assert list(shown["rules"]) == ["link", "plug", "song", "fine"]
    result = bench.cli("rules")
    assert result.exit_code == 2
    assert "plug" in result.stdout
    for words in ("'typo' reads the column 'txet'", "'broken' failed on the row with id 'c3'", "absent.py"):
        assert words in result.stderr
    asked = bench.cli("rules", "typo")
    assert asked.exit_code == 2
    assert "no rule" not in asked.stderr
    assert "'txet'" in asked.stderr


def test_figures_equal_snorkels(project, look, snorkel):
    random = np.random.default_rng(0)
    votes = np.where(random.random((300, 5)) < [0.1, 0.3, 0.6, 0.9, 0], random.integers(3, size=(300, 5)), -1)
    ids = pd.DataFrame({"id": range(300)})
    project.configure(data={"classes": ["a", "b", "c"]})
    project.write(DAYS[0], features=ids.assign(x=1), votes=ids.join(pd.DataFrame(votes, columns=list("vwxyz")))[::-1])
    theirs = snorkel.LFAnalysis(votes).lf_summary()
    ours = pd.DataFrame(look(project)["rules"]).T
    for figure in ("Coverage", "Overlaps", "Conflicts"):
        assert ours[figure.lower()].tolist() == pytest.approx(theirs[figure].tolist())
    assert ours["classes"].tolist() == [["abc"[place] for place in polarity] for polarity in theirs["Polarity"]]
