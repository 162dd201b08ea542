"""What the gate knows of a change to the config's rules."""

from types import SimpleNamespace

import pytest

from labelmill.steps.gate.changes import changes_since
from labelmill.store.evaluation import EVALUATE
from labelmill.store.snapshots import take_snapshot
from labelmill.store.window import open_window
from synthetic import DAYS, make_rows

ANGRY = {"name": "angry", "column": "note", "words": ["refund"], "vote": 1}
SMALL = {"name": "small", "where": "amount < 95", "vote": 0}
PYTHON = {"python": "lfs.py:LFS"}
LFS = """
from pathlib import Path

OLD = 45
PLANS = Path("plans.txt").read_text().split()
print("loaded")

def old(row):
    return 0 if row.age > OLD else None

def plan(row):
    return 1 if row.plan in PLANS else None

def rich(row):
    return 1 if row.amount > 120 else None

LFS = [old, plan, rich]

if __name__ == "__main__":
    print(old, rich)
"""


@pytest.fixture
def ruled(project):
    project.configure(data={"votes": None, "gold": None}, rules=[ANGRY, SMALL, PYTHON], train={"baselines": []})
    (project.folder / "lfs.py").write_text(LFS)
    (project.folder / "plans.txt").write_text("pro")
    return project


def test_the_gate_tells_which_rules_changed_however_little(ruled):
    ruled.write(DAYS[0], features=make_rows(60)[0])
    verdict = ruled.check(DAYS[0])
    version = SimpleNamespace(
        source_weights=dict.fromkeys(verdict.rules, 1.0),
        columns=[SimpleNamespace(name="amount", kind="numeric", width=None)],
        date=DAYS[0],
        trained_days=DAYS[:1],
        fingerprint="",
    )
    snapshot = take_snapshot(ruled.config, version, open_window(ruled.config, verdict).days, {}, verdict.rules)

    def changes():
        verdict = ruled.check(DAYS[0])
        found = changes_since(ruled.config, version, snapshot, verdict, open_window(ruled.config, verdict))
        return {change.subject: change.kind for change in found}

    (ruled.folder / "lfs.py").write_text(f"# A comment changes no rule.{LFS}")
    assert changes() == {}
    (ruled.folder / "plans.txt").write_text("team")
    assert changes() == {"plan": "edited"}
    (ruled.folder / "lfs.py").write_text(LFS.replace("45", "45.01"))
    ruled.configure(rules=[SMALL | {"where": "amount < 95.00001"}, ANGRY | {"name": "cross"}, PYTHON])
    assert changes() == {"plan": "edited", "old": "edited", "small": "edited", "angry": "retired", "cross": "new"}


@pytest.mark.slow
def test_flipping_the_rules_is_for_the_gate_to_judge(ruled):
    for day in DAYS[:2]:
        ruled.write(day, features=make_rows(1000, seed=day.toordinal(), prefix=f"{day}-")[0])
    assert ruled.run(DAYS[0])["status"] == "promoted"

    ruled.configure(rules=[ANGRY | {"vote": 0}, SMALL | {"vote": 1}])
    outcome = ruled.run(DAYS[1])
    assert (outcome["status"], outcome["reason_code"]) == ("kept", "needs_review")
    changes = EVALUATE.require(ruled.config, DAYS[1]).result.votes.changes
    assert {change.subject for change in changes if change.kind == "edited"} == {"angry", "small"}
