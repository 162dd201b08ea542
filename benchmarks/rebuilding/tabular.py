"""The tasks on UCI's tables: model-written rules, and the simulated sources of Sun et al. (ICML 2024, Section 4.1)."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from rebuilding import uci
from rebuilding.project import ABSTAIN, Project, RebuildError

TRAIN_SHARE = 0.7
TEST_SHARE_OF_REST = 5 / 6  # 25% of all rows. The paper's 5% for validation are not used.
SWAPPED_SHARES = (0.65, 0.75, 0.85, 0.95)
LABELLED_SHARE = 0.05

Sources = Callable[[pd.DataFrame, int], pd.DataFrame]  # (training rows, seed) -> votes

# A rule's name, its vote, and the condition on which it votes.
BANK_RULES = [
    ("long_call", 1, "duration > 600"),
    ("short_call", 0, "duration < 90"),
    ("bought_before", 1, "poutcome == 'success'"),
    ("many_calls", 0, "campaign > 5"),
    ("student_or_retired", 1, "job in ['student', 'retired']"),
    ("landline", 0, "contact == 'telephone'"),
    ("low_rates", 1, "euribor3m < 1"),
    ("credit_unclear", 0, "default != 'no'"),
    ("has_mortgage", 1, "housing == 'yes'"),  # useless on purpose
]
ADULT_RULES = [
    ("capital_gains", 1, "capital_gain > 5000"),
    ("postgraduate", 1, "school_years >= 14"),
    ("married_graduate", 1, "marital == 'Married-civ-spouse' and school_years >= 13"),
    ("executive", 1, "occupation == 'Exec-managerial'"),
    ("long_hours", 1, "hours >= 50"),
    ("young", 0, "age < 26"),
    ("left_school", 0, "school_years <= 8"),
    ("never_married", 0, "marital == 'Never-married'"),
    ("part_time", 0, "hours < 30"),
    ("service_job", 0, "occupation == 'Other-service'"),
]


def applying(rules: list[tuple[str, int, str]]) -> Sources:
    def sources(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
        return pd.DataFrame({name: np.where(rows.eval(where), vote, ABSTAIN) for name, vote, where in rules})

    return sources


def swapped_labels(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Class-dependent noise: each source gets a share of the positives wrong, and as many negatives."""
    generator = np.random.default_rng(seed)
    truth = rows["label"].to_numpy()
    votes = pd.DataFrame()
    for source, share in enumerate(SWAPPED_SHARES, start=1):
        swaps = int(share * truth.sum())
        wrong = np.zeros(len(truth), bool)
        for label in (1, 0):
            wrong[generator.choice(np.flatnonzero(truth == label), swaps, replace=False)] = True
        votes[f"source{source}"] = np.where(wrong, 1 - truth, truth)
    return votes


def weak_classifiers(rows: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Instance-dependent noise: each source is a classifier that saw one small sample of the true labels."""
    try:
        from lightgbm import LGBMClassifier  # labelmill does not install it, and no other task needs it
    except ImportError:
        raise RebuildError("it needs LightGBM. Start the script with `uv run`, which installs it.") from None
    truth = rows["label"].to_numpy()
    inputs = scale(pd.get_dummies(rows.drop(columns="label")).to_numpy(float))
    sample_inputs, _, sample_truth, _ = train_test_split(
        inputs, truth, train_size=LABELLED_SHARE, stratify=truth, random_state=seed
    )
    classifiers = [
        ("tree", DecisionTreeClassifier()),
        ("lightgbm", LGBMClassifier(verbose=-1)),
        ("mlp", MLPClassifier()),
        ("forest", RandomForestClassifier()),
    ]
    votes = pd.DataFrame()
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        for name, classifier in classifiers:
            classifier.set_params(random_state=seed).fit(sample_inputs, sample_truth)
            votes[name] = classifier.predict(inputs)
    return votes


# A task's table, its sources, and the columns that are no features. A call's duration is not known
# before the call, and Adult's weight belongs to the census's sampling.
TASKS: dict[str, tuple[uci.Table, Sources, list[str]]] = {
    "bank-rules": (uci.BANK, applying(BANK_RULES), ["duration"]),
    "bank-class": (uci.BANK, swapped_labels, []),
    "bank-instance": (uci.BANK, weak_classifiers, []),
    "adult-rules": (uci.ADULT, applying(ADULT_RULES), ["weight"]),
}


def build(name: str, downloads: Path, seed: int) -> Project:
    table, sources, hidden = TASKS[name]
    rows = uci.read(table, downloads)
    notes = []
    if table is uci.BANK:  # this leaves the paper's 41,176 rows
        repeated = rows.duplicated()
        rows = rows[~repeated]
        notes.append(f"left out {repeated.sum()} repeated rows")
    train, rest = train_test_split(rows, train_size=TRAIN_SHARE, stratify=rows["label"], random_state=seed)
    test, unused = train_test_split(rest, train_size=TEST_SHARE_OF_REST, stratify=rest["label"], random_state=seed)
    notes.append(f"the split leaves {len(unused):,} rows unused")
    return Project(
        features=train.drop(columns=["label", *hidden]),
        votes=sources(train, seed),
        truth=train["label"].to_numpy(),
        test=test.drop(columns=["label", *hidden]),
        answers=test["label"].to_numpy(),
        notes=notes,
    )
