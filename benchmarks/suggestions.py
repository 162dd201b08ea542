"""What `labelmill suggest` gains: suggestions.py FOLDER [DRAWS].

Each task starts from a random third of its rules. A simulated user reads 20 proposals, and accepts those that are
truly right on 80% of their training rows. The proposals are labelmill's suggestions, which see no true label, or a
baseline's: the most frequent words that are not English stop words, or on a table random splits. A baseline's proposal
gets the class that is truly commonest on its rows. The figures are the student's test AUC or accuracy, and its gains.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.compute as pc
from sklearn.feature_extraction.text import CountVectorizer

from labelmill import load_config
from labelmill.config.dates import parse_date
from labelmill.config.rules import Rule
from labelmill.pipeline.workbench import load_sheet
from labelmill.rules.applying import apply_rules
from labelmill.rules.sheet import Sheet
from labelmill.rules.suggesting.suggesting import suggest
from labelmill_models import Student
from projects import DATE, Task, load, print_heading, print_row

TASKS = ["youtube", "sms", "agnews", "massive18", "adult-rules"]
PROPOSALS = 20
ACCEPTED_FROM = 0.8


def training_sheet(project: Path, task: Task) -> Sheet:
    """The raw values of the task's training rows, with no votes and no gold."""
    sheet = load_sheet(load_config(project / "labelmill.yaml"), parse_date(DATE))
    rows = pc.index_in(task.ids, sheet.ids)
    return Sheet(
        ids=task.ids.combine_chunks(),
        table=sheet.table.take(rows),
        kinds=sheet.kinds,
        classes=sheet.classes,
        sources=[],
        votes=np.empty((len(rows), 0), np.int8),
        gold=np.full(len(rows), -1, np.int8),
        for_the_gate=np.zeros(len(rows), bool),
    )


def a_third(votes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The votes of a third of the rules, among which are votes for at least two classes."""
    while True:
        drawn = votes[:, np.sort(random.permutation(votes.shape[1])[: round(votes.shape[1] / 3)])]
        if len(np.unique(drawn[drawn >= 0])) > 1:
            return drawn


def votes_of(rules: list[Rule], sheet: Sheet) -> list[np.ndarray]:
    votes = apply_rules(
        rules, sheet.table, ids=sheet.ids, classes=sheet.classes, kinds=sheet.kinds, folder=Path(), where="the task"
    )
    return list(votes.values())


def suggested(sheet: Sheet, votes: np.ndarray) -> list[np.ndarray]:
    sheet = replace(sheet, sources=[f"rule{place}" for place in range(votes.shape[1])], votes=votes)
    return votes_of([found.rule for found in suggest(sheet, PROPOSALS).suggestions], sheet)


def frequent_words(sheet: Sheet) -> list[np.ndarray]:
    counter = CountVectorizer(binary=True, stop_words="english", max_features=PROPOSALS)
    words = counter.fit(sheet.table["text"].to_pylist()).get_feature_names_out()
    rules = [Rule(name=word, column="text", words=[word], vote=0) for word in words]
    return [votes >= 0 for votes in votes_of(rules, sheet)]


def random_splits(sheet: Sheet, random: np.random.Generator) -> list[np.ndarray]:
    """A random column, split at a random row's value."""
    splits = []
    while len(splits) < PROPOSALS:
        name = random.choice(sheet.table.column_names)
        values = sheet.table[name].to_numpy()
        value = random.choice(values)
        if sheet.kinds[name] != "numeric":
            fires = values == value
        else:
            fires = values > value if random.random() < 0.5 else values < value
        if fires.any() and not any(np.array_equal(fires, other) for other in splits):
            splits.append(fires)
    return splits


def baseline(sheet: Sheet, truth: np.ndarray, random: np.random.Generator) -> list[np.ndarray]:
    proposals = frequent_words(sheet) if "text" in sheet.kinds else random_splits(sheet, random)
    return [np.where(fires, np.bincount(truth[fires]).argmax(), -1) for fires in proposals]


def score(task: Task, votes: np.ndarray) -> float:
    return task.score(replace(task, votes=votes).fit(Student(seed=task.seed)))


def one_draw(task: Task, sheet: Sheet, seed: int) -> list[float]:
    """The score at the start; then, for the suggestions and for the baseline, the number accepted and the gain."""
    random = np.random.default_rng(seed)
    votes = a_third(task.votes, random)
    start = score(task, votes)
    figures = [start]
    for proposals in (suggested(sheet, votes), baseline(sheet, task.truth, random)):
        accepted = [cast for cast in proposals if (cast == task.truth)[cast >= 0].mean() >= ACCEPTED_FROM]
        gain = score(task, np.column_stack([votes, *accepted])) - start if accepted else 0.0
        figures += [len(accepted), gain]
    return figures


def main(folder: Path, draws: int = 6) -> None:
    print_heading("Task", "Start", "Suggestions: accepted", "gain", "Baseline: accepted", "gain", "Gains by draw")
    means = []
    for name in TASKS:
        task = load(folder / name)
        sheet = training_sheet(folder / name, task)
        runs = [one_draw(task, sheet, seed) for seed in range(draws)]
        means.append(np.mean(runs, axis=0))
        print_row(name, *means[-1], ", ".join(f"{run[2]:.1f} ({run[4]:.1f})" for run in runs))
    print_row("Mean", *np.mean(means, axis=0), "")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
