"""The gate with no gold, while rules change: rule_changes.py FOLDER TASK [TASK ...] [--seed N] [--log FILE].

A task's rows are dealt at random into eight days, and the window is four. Every row gets one more feature, of pure
noise. On the fifth day something changes, and each day from then on is run with no operator:

- good rule added: the best third of the rules were held back until then;
- bad bloc added: three noisy rules on the noise feature join;
- rule broken: the best rule casts as many votes as before, but by the noise feature;
- bad rule retired: such a bloc was there from the start, and goes into data.retired.

A run with no change gives the other days. A candidate's true lead is its test AUC less the deployed model's. On a copy
of the project, each scenario's first review is then answered from the true labels, for up to five rounds of `queue`.
With --summarise, the tables are printed from earlier logs.
"""

import argparse
import datetime as dt
import json
import logging
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import yaml
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import labelmill
from labelmill.cli import app
from labelmill.integrations.tensorflow import start_tensorflow
from labelmill.pipeline.day import catch_up
from labelmill.store.evaluation import EVALUATE, NEEDS_REVIEW
from projects import DATE, print_heading, print_row

DAYS = [dt.date(2026, 1, 1) + dt.timedelta(offset) for offset in range(8)]
CHANGE_DAY = 4
ROWS_A_DAY = 2500
MARGIN = 0.02
ROUNDS = 5
NO_CHANGE = "no change"


@dataclass
class Task:
    settings: dict
    features: pd.DataFrame  # by id, like the next three
    votes: pd.DataFrame
    truth: pd.Series
    day: pd.Series
    test: pa.Table
    answers: np.ndarray


@dataclass
class Scenario:
    name: str
    before: pd.DataFrame
    after: pd.DataFrame
    retired: list[str] = field(default_factory=list)


@dataclass
class Result:
    task: str
    scenario: str
    date: str
    code: str
    lead: float | None = None
    evidence: dict | None = None
    labels: int | None = None  # that its review took
    settled_as: str | None = None


def load(project: Path, random: np.random.Generator) -> Task:
    settings = yaml.safe_load((project / "labelmill.yaml").read_text())
    features = pd.read_parquet(project / "data" / DATE / "features.parquet").set_index("id")
    features = features.sample(min(len(features), ROWS_A_DAY * len(DAYS)), random_state=random)
    votes = pd.read_csv(project / "data" / DATE / "votes.csv")
    if "source" in votes:
        votes = votes.pivot_table(index="id", columns="source", values="label").reset_index()
    test = pd.read_parquet(project / "test.parquet")
    return Task(
        settings=settings,
        features=features.assign(noise=random.normal(size=len(features))),
        votes=votes.set_index("id").reindex(features.index).fillna(-1).astype(int),
        truth=pd.read_csv(project / "truth.csv", index_col="id").label[features.index],
        day=pd.Series(np.arange(len(features)) % len(DAYS), features.index),
        test=pa.table(test.assign(noise=random.normal(size=len(test)))),
        answers=pd.read_csv(project / "answers.csv", index_col="id").label[test.id].to_numpy(),
    )


def scenarios(task: Task, random: np.random.Generator) -> list[Scenario]:
    votes = task.votes
    noise = task.features.noise.to_numpy()
    signed = (votes == 1).astype(int) - (votes == 0)
    ranked = list(signed.corrwith(task.truth).fillna(0).sort_values(ascending=False).index)

    held_back = []
    for name in ranked:  # what remains must still vote for both classes
        rest = votes.drop(columns=[*held_back, name])
        has_negatives = (rest == 0).any(axis=None) or task.settings["data"].get("unvoted") == "negative"
        if len(held_back) < max(len(ranked) // 3, 1) and (rest == 1).any(axis=None) and has_negatives:
            held_back.append(name)
    bloc = {
        f"bloc{number}": np.where(random.random(len(noise)) < 0.8, noise + 0.3 * random.normal(size=len(noise)) > 0, -1)
        for number in range(3)
    }
    by_noise = np.sort(signed[ranked[0]].to_numpy())[np.argsort(np.argsort(noise))]
    broken = votes.assign(**{ranked[0]: np.select([by_noise > 0, by_noise < 0], [1, 0], -1)})
    return [
        Scenario(NO_CHANGE, votes, votes),
        Scenario("good rule added", votes.drop(columns=held_back), votes),
        Scenario("bad bloc added", votes, votes.assign(**bloc)),
        Scenario("rule broken", votes, broken),
        Scenario("bad rule retired", votes.assign(**bloc), votes, retired=list(bloc)),
    ]


def configure(task: Task, folder: Path, retired: list[str]) -> labelmill.Config:
    files = {"features": "{date}/features.parquet", "votes": "{date}/votes.csv", "gold": "{date}/gold.csv"}
    data = task.settings["data"] | files | {"window_days": CHANGE_DAY, "retired": retired}
    quick = {"train": {"baselines": []}, "validation": {"tfdv": "skip"}}
    (folder / "labelmill.yaml").write_text(yaml.safe_dump(task.settings | quick | {"data": data}))
    return labelmill.load_config(folder / "labelmill.yaml")


def play(name: str, task: Task, scenario: Scenario, folder: Path) -> Iterator[Result]:
    for number, date in enumerate(DAYS):
        (folder / str(date)).mkdir(parents=True)
        votes = scenario.before if number < CHANGE_DAY else scenario.after
        task.features[task.day == number].reset_index().to_parquet(folder / str(date) / "features.parquet")
        votes[task.day == number].to_csv(folder / str(date) / "votes.csv")
    first = 0 if scenario.name == NO_CHANGE else CHANGE_DAY - 1
    config = configure(task, folder, [])
    catch_up(config, DAYS[first])
    labelmill.run(config, DAYS[first])

    config = configure(task, folder, scenario.retired)
    reviewed = False
    for date in DAYS[first + 1 :]:
        deployed = config.repository.require_deployed()
        outcome = labelmill.run(config, date)
        result = Result(
            name, scenario.name, str(date), "blocked" if outcome.status == "blocked" else outcome.reason_code
        )
        if outcome.version:
            result.lead = true_auc(task, config, outcome.version) - true_auc(task, config, deployed)
            result.evidence = EVALUATE.require(config, date).result.model_dump()["votes"]
        if outcome.reason_code == NEEDS_REVIEW and not reviewed:
            reviewed = True
            result.labels, result.settled_as = review(task, shutil.copytree(folder, f"{folder}-review"), date)
        yield result


def true_auc(task: Task, config: labelmill.Config, version: str) -> float:
    return roc_auc_score(task.answers, config.repository.scorer(version).score(task.test))


def review(task: Task, folder: str, date: dt.date) -> tuple[int, str]:
    """The labels that were given, and the gate's last word."""
    path = Path(folder) / "labelmill.yaml"
    answered = pd.DataFrame()
    for number in range(ROUNDS):
        form = Path(folder) / f"queue{number}.csv"
        CliRunner().invoke(app, ["queue", "-o", str(form), "-c", str(path)], catch_exceptions=False)
        logging.getLogger("labelmill").setLevel(logging.ERROR)
        asked = pd.read_csv(form)[["id", "date"]]
        if asked.empty:
            break
        answered = pd.concat([answered, asked.assign(label=task.truth[asked.id].to_numpy())])
        answered.to_csv(Path(folder) / str(date) / "gold.csv", index=False)
        code = labelmill.run(labelmill.load_config(path), date).reason_code
        if code != NEEDS_REVIEW:
            return len(answered), code
    return len(answered), NEEDS_REVIEW


def summarise(results: pd.DataFrame) -> None:
    def counts(days: pd.DataFrame) -> list[str]:
        worse = days[days.lead <= -MARGIN]
        better = days[days.lead >= MARGIN]
        return [
            f"{(days.code == NEEDS_REVIEW).sum()} of {len(days)}",
            f"{(worse.code == 'passed').sum()} of {len(worse)}",
            f"{better.code.isin(['passed', NEEDS_REVIEW]).sum()} of {len(better)}",
            str((days.code == "blocked").sum()),
        ]

    print_heading(
        "Scenario", "Days sent for review", "Worse, and deployed", "Better, and promoted or reviewed", "Blocked"
    )
    for scenario, days in results.groupby("scenario", sort=False):
        print_row(scenario, *counts(days))
    print_row("all", *counts(results))

    reviews = results.dropna(subset="labels")
    truly = np.select([reviews.lead <= -MARGIN, reviews.lead >= MARGIN], ["worse", "better"], "within 2 points")
    print()
    print_heading("The candidate is truly", "Reviews", "Promoted", "Kept", "Still open", "Labels: median", "Most")
    for kind, group in reviews.groupby(truly):
        promoted = (group.settled_as == "passed").sum()
        still_open = (group.settled_as == NEEDS_REVIEW).sum()
        kept = len(group) - promoted - still_open
        print_row(kind, len(group), promoted, kept, still_open, int(group.labels.median()), int(group.labels.max()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--log", type=argparse.FileType("w"), help="where to write each day's result as JSON")
    parser.add_argument("--summarise", type=Path, nargs="+", default=[], metavar="LOG")
    arguments = parser.parse_args()
    logging.getLogger("labelmill").setLevel(logging.ERROR)
    start_tensorflow()

    results = [json.loads(line) for log in arguments.summarise for line in log.read_text().splitlines()]
    for name in arguments.tasks:
        random = np.random.default_rng(arguments.seed)
        task = load(arguments.folder / name, random)
        for scenario in scenarios(task, random):
            with tempfile.TemporaryDirectory() as scratch:
                for result in play(name, task, scenario, Path(scratch) / "project"):
                    results.append(asdict(result))
                    if arguments.log:
                        print(json.dumps(results[-1]), file=arguments.log, flush=True)
    summarise(pd.DataFrame(results))


if __name__ == "__main__":
    main()
