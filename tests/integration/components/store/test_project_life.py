"""Days, late gold, reruns, changes of config and pruning, in any order: each label and day is used or reported."""

import datetime as dt

import pandas as pd
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

from labelmill.pipeline.validation import exclude
from labelmill.steps.ingest.step import ingest
from labelmill.store import pruning
from labelmill.store.slots import stored_days
from labelmill.store.window import open_window
from synthetic import DAYS, Project, make_rows

ROWS = 40
KEPT_RUNS = 2
LATE_GOLD_DAYS = 3


class Life(RuleBasedStateMachine):
    """Keeps its own account of the project, from the files that it wrote, and compares after every day's run."""

    def __init__(self, folder):
        super().__init__()
        self.project = Project.create(folder / "project", data={"window_days": 3})
        self.today = DAYS[0] - dt.timedelta(1)
        self.truth = {}  # by day
        self.broken = set()
        self.excluded = set()
        self.files = {}  # the gold of each date
        self.expired = {}  # for each pruned day, the ids that had labels then
        self.windows = {}  # window_days, on each day that was validated

    @initialize()
    def first_day(self):
        self.next_day(gap=1, broken=False, labels=5)

    @rule(
        gap=st.sampled_from([1, 1, 2, 9]), broken=st.sampled_from([False, False, True]), labels=st.sampled_from([0, 5])
    )
    def next_day(self, gap, broken, labels):
        self.today += dt.timedelta(gap)
        self.write_day(self.today, broken)
        self.add_gold(self.today, self.truth[self.today][:labels])
        self.run_today()

    @rule(
        data=st.data(), back=st.integers(0, 3), start=st.integers(0, ROWS - 5), dated=st.booleans(), flip=st.booleans()
    )
    def late_gold(self, data, back, start, dated, flip):
        """Into the file of a date that has run, or that had no features."""
        day = data.draw(st.sampled_from(sorted(self.truth)))
        labels = self.truth[day][start : start + 5]
        labels = labels.assign(label=1 - labels.label if flip else labels.label, date=day if dated else None)
        self.add_gold(max(day, self.today - dt.timedelta(back)), labels)
        self.run_today()

    @rule()
    def gold_for_nobody(self):
        self.add_gold(self.today, pd.DataFrame({"id": ["nobody"], "label": [1]}))
        self.run_today()

    @rule(data=st.data())
    def ingest_a_day_again(self, data):
        day = data.draw(st.sampled_from(self.in_window()))
        if day not in self.excluded:
            self.write_day(day, broken=False, shift=1)
            ingest(self.project.config, day)
            self.run_today()

    @rule(days=st.sampled_from([1, 3, 6]), retire=st.booleans())
    def change_the_config(self, days, retire):
        self.project.configure(data={"window_days": days, "retired": ["coin"] if retire else []})
        self.run_today()

    @precondition(lambda self: len(self.in_window()) > 1)
    @rule(data=st.data())
    def exclude_or_bring_back(self, data):
        day = data.draw(st.sampled_from(self.in_window()[:-1]))
        if any(
            other not in self.broken | self.excluded | {day}
            for other in stored_days(self.project.config)
            if other < day
        ):
            exclude(self.project.config, day, undo=day in self.excluded)
            self.excluded ^= {day}
            self.run_today()

    @rule()
    def delete_the_source_files(self):
        for path in (self.project.folder / "data").glob("*/*.csv"):
            if path.parent.name < str(self.today - dt.timedelta(3)):
                path.unlink()
        self.run_today()

    def write_day(self, day, broken, shift=0):
        features, votes, self.truth[day] = make_rows(ROWS, seed=day.toordinal(), prefix=f"{day}-")
        features = features[["id", "amount", "plan"]].assign(amount=features.amount + shift)
        if broken:
            features.loc[0, "amount"] = None
            features["amount"] = features.amount.astype(object).fillna("lots")
        self.project.write(day, features=features, votes=votes.drop(columns="big_spender"))
        self.broken = self.broken | {day} if broken else self.broken - {day}

    def add_gold(self, date, labels):
        if len(labels):
            self.files[date] = pd.concat([self.files.get(date), labels])
            self.project.write(date, gold=self.files[date])

    def in_window(self):
        days = self.project.config.data.window_days
        return [day for day in sorted(self.truth) if (self.today - day).days < days and day not in self.expired]

    def run_today(self):
        config = self.project.config
        verdict = self.project.check(self.today)
        self.windows[self.today] = config.data.window_days
        assert bool(verdict.blocking) == (self.today in self.broken)
        self.check_days(verdict)
        self.check_labels(verdict)
        if not verdict.blocking:
            self.prune()
            self.check_labels(self.project.check(self.today))

    def check_days(self, verdict):
        unusable = (self.broken - {self.today}) | self.excluded
        assert list(verdict.window) == [day for day in self.in_window() if day not in unusable]
        assert set(verdict.left_out) >= unusable & set(self.in_window())
        assert all(str(day) in " ".join(verdict.warnings) for day in list(verdict.left_out)[-5:])

    def check_labels(self, verdict):
        expected = {}
        unused = {"unmatched": 0, "blocked": 0, "excluded": 0, "superseded": 0}
        for _, file in sorted(self.files.items()):
            for row, label in zip(file.id, file.label, strict=True):
                day = None if row == "nobody" else dt.date.fromisoformat(row[:10])
                if day is None or (day in self.expired and row not in self.expired[day]):
                    unused["unmatched"] += 1
                elif day in self.excluded | self.broken:
                    unused["excluded" if day in self.excluded else "blocked"] += 1
                else:
                    unused["superseded"] += row in expected
                    expected[row] = label
        window = open_window(self.project.config, verdict)
        used = window.training.where(window.training.gold >= 0) + window.for_the_gate["gold_auc"]
        assert sorted(zip(used.ids().to_pylist(), used.gold.tolist(), strict=True)) == sorted(expected.items())
        assert verdict.gold.unused == {cause: count for cause, count in unused.items() if count}
        assert verdict.gold.tuning + verdict.gold.gate == len(expected)
        assert verdict.gold.total == sum(map(len, self.files.values()))

    def prune(self):
        before = stored_days(self.project.config)
        pruning.prune(self.project.config, self.today)
        widest = max(self.windows[day] for day in before[-KEPT_RUNS:])
        labelled = {row for file in self.files.values() for row in file.id}
        for day in set(before) - set(stored_days(self.project.config)):
            assert (self.today - day).days > widest + LATE_GOLD_DAYS
            self.expired[day] = labelled


def test_every_label_and_day_is_used_or_reported(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(pruning, "KEPT_RUNS", KEPT_RUNS)
    monkeypatch.setattr(pruning, "LATE_GOLD_DAYS", LATE_GOLD_DAYS)
    lives = []

    def new_life():
        lives.append(Life(tmp_path_factory.mktemp("life")))
        return lives[-1]

    run_state_machine_as_test(
        new_life, settings=settings(max_examples=10, stateful_step_count=25, phases=[Phase.generate])
    )
    assert any(life.expired for life in lives)
    assert any(life.excluded for life in lives)
