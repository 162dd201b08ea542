"""Projects of made-up rows with a planted truth, and model-written rules about it."""

import datetime as dt
import hashlib
import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from typer.testing import CliRunner

from labelmill import load_config
from labelmill.cli import app
from labelmill.pipeline.validation import validate
from labelmill.steps.ingest.step import ingest
from labelmill.store.day import Day
from labelmill.store.window import open_window
from labelmill_serving.columns import as_strings

DAYS = [dt.date(2026, 1, 1) + dt.timedelta(offset) for offset in range(120)]
LABELMILL = str(Path(sys.executable).with_name("labelmill"))


def make_rows(rows, seed=0, prefix="r"):
    """Features, votes and true labels, each with an id column."""
    random = np.random.default_rng(seed)
    amount, age = random.normal(size=(2, rows))
    plan, angry = random.choice(["free", "pro", "team"], rows), random.random(rows) < 0.3
    truth = (2 * amount - age + 1.5 * (plan == "pro") + 2 * angry + random.logistic(size=rows) > 2).astype(int)
    words = random.choice([f"word{number}" for number in range(40)], (rows, 3))
    ids = [f"{prefix}{row}" for row in range(rows)]
    features = pd.DataFrame(
        {
            "id": ids,
            "amount": (100 + 20 * amount).round(2),
            "age": np.where(random.random(rows) < 0.05, np.nan, (40 + 8 * age).round()),
            "plan": plan,
            "note": [
                " ".join([*row, "Refund now" if mad else "thanks"]) for row, mad in zip(words, angry, strict=True)
            ],
        }
    )

    def noisy(accuracy, coverage):
        votes = np.where(random.random(rows) < accuracy, truth, 1 - truth)
        return np.where(random.random(rows) < coverage, votes, -1)

    votes = {
        "good": noisy(0.9, 0.7),
        "fair": noisy(0.75, 0.8),
        "big_spender": np.where(amount > 1, 1, -1),
        "coin": noisy(0.5, 0.5),
    }
    return features, pd.DataFrame({"id": ids, **votes}), pd.DataFrame({"id": ids, "label": truth})


CLASSES = ["billing", "bug", "login", "other"]


def make_class_rows(rows, seed=0, prefix="r"):
    """As `make_rows`, with four named classes: a keyword rule for each, and two sources that vote for any."""
    random = np.random.default_rng(seed)
    truth = random.choice(4, rows, p=[0.35, 0.3, 0.2, 0.15])
    topic = np.where(random.random((rows, 3)) < 0.6, truth[:, None], random.integers(4, size=(rows, 3)))
    words = np.char.add(np.array(["pay", "crash", "sign", "hello"])[topic], random.choice(list("abcde"), (rows, 3)))
    ids = [f"{prefix}{row}" for row in range(rows)]
    amount = (100 + 20 * (random.normal(size=rows) + (truth == 0))).round(2)
    features = pd.DataFrame({"id": ids, "amount": amount, "note": [" ".join([*row, "please"]) for row in words]})
    names = np.array([*CLASSES, None])

    def noisy(accuracy, coverage):
        votes = np.where(random.random(rows) < accuracy, truth, random.integers(4, size=rows))
        return names[np.where(random.random(rows) < coverage, votes, -1)]

    votes = {"good": noisy(0.85, 0.6), "fair": noisy(0.6, 0.6)}
    for name, keyword in zip(CLASSES, ["paya", "crasha", "signa", "helloa"], strict=True):
        votes[f"says_{name}"] = np.where((words == keyword).any(axis=1), name, None)
    return features, pd.DataFrame({"id": ids, **votes}), pd.DataFrame({"id": ids, "label": names[truth]})


def by_id(votes):
    """Wide votes, as `Project.stored` gives them."""
    return votes.set_index("id").rename_axis(None).sort_index().sort_index(axis=1).astype("int8")


def make_arrays(rows=2000, accuracies=(0.85, 0.75, 0.65, 0.5), coverage=0.8, positives=0.3, seed=0):
    """Features, a label matrix and the truth, for the estimators."""
    random = np.random.default_rng(seed)
    truth = (random.random(rows) < positives).astype(int)
    features = random.normal(size=(rows, 8)) + truth[:, None] * np.array([1.5, 1, -1, 0.5, 0, 0, 0, 0])
    right = random.random((rows, len(accuracies))) < accuracies
    votes = np.where(right, truth[:, None], 1 - truth[:, None])
    return features.astype(np.float32), np.where(random.random(votes.shape) < coverage, votes, -1), truth


class Project:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "labelmill.yaml"

    @classmethod
    def create(cls, folder, **settings):
        folder.mkdir(parents=True)
        project = cls(folder)
        files = {name: f"data/{{date}}/{name}.*" for name in ("features", "votes", "gold")}
        base = {"name": "churn", "data": {"id": "id", **files}, "validation": {"tfdv": "skip"}}
        project.path.write_text(yaml.safe_dump(base))
        project.configure(**settings)
        return project

    @property
    def config(self):
        return load_config(self.path)

    @property
    def repository(self):
        return self.config.repository

    def configure(self, **sections):
        settings = yaml.safe_load(self.path.read_text())
        for name, value in sections.items():
            settings[name] = settings.get(name, {}) | value if isinstance(value, dict) else value
        self.path.write_text(yaml.safe_dump(settings))

    def file(self, day, name):
        path = self.folder / "data" / str(day) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, day, **tables):
        for name, table in tables.items():
            table.to_csv(self.file(day, f"{name}.csv"), index=False)

    def write_day(self, day, rows=400, gold=0):
        features, votes, truth = make_rows(rows, seed=day.toordinal(), prefix=f"{day:%m%d}-")
        self.write(day, features=features, votes=votes, **({"gold": truth[:gold]} if gold else {}))
        return features, votes, truth

    def check(self, day):
        ingest(self.config, day)
        return validate(self.config, day).result

    def stored(self, day):
        """What ingest made of the day: its features and its votes, as frames by id."""
        output = ingest(self.config, day)
        stored = Day(day, output.folder, output.result)
        ids = stored.ids().to_pylist()
        features = stored.features(stored.summary.columns)
        features = pd.DataFrame({name: as_strings(features[name]).to_pylist() for name in features.column_names}, ids)
        sources = list(stored.summary.sources)
        return features.sort_index(), pd.DataFrame(stored.votes(sources), ids, sources).sort_index()

    def refusal(self, day):
        result = self.cli("ingest", "--date", day)
        assert result.exit_code == 2, result.output
        return result.stderr

    def notes(self, day):
        return " ".join(ingest(self.config, day).result.notes)

    def window(self, day):
        return open_window(self.config, self.check(day))

    def cli(self, *arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "-c", str(self.path)], catch_exceptions=False)

    def run(self, day, *flags, status=0):
        result = self.cli("run", "--date", day, "--json", *flags)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    def status(self):
        return json.loads(self.cli("status", "--json").stdout)

    def snapshot(self):
        """Every stored file's content and time of writing."""
        files = (path for path in self.config.store_path.rglob("*") if path.is_file() and path.suffix != ".lock")
        return {
            path: (hashlib.sha256(path.read_bytes()).hexdigest(), path.stat().st_mtime_ns)
            for path in files
            if path.name != ".lock"
        }
