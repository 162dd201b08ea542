"""Scores the exported file and the deployed file on recent rows that neither was trained on."""

import datetime as dt
import logging
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from labelmill.auc import auc, interval, plain_vote
from labelmill.config import Config
from labelmill.days import parse_date
from labelmill.store import Output, Slot, digest, fingerprint
from labelmill.training import EXPORT, TRAIN, export_key, train_key
from labelmill.training.outputs import SCORES
from labelmill.validate import Verdict, open_window, passed_verdict
from labelmill.window import Rows, Window
from labelmill_serving import Scorer
from labelmill_serving.history import History, Metric
from labelmill_serving.repository import MODEL_FILE

log = logging.getLogger(__name__)
MIN_GOLD = 10  # in each class


class Evaluation(BaseModel):
    candidate: str  # the export's fingerprint
    deployed_version: str | None  # what it was compared with
    metric: Metric
    rows: int
    positives: int
    auc: dict[str, float | None]
    difference: tuple[float, float] | None  # the interval of the student's AUC less the deployed model's
    failures: dict[str, str]  # baselines that have no AUC, and why


EVALUATE = Slot("evaluate", Evaluation, "evaluate")


def decision_key(config: Config, candidate: str) -> str:
    return digest(candidate, config.gate.min_auc, config.gate.tolerance)


def evaluate(config: Config, date: dt.date | str) -> Output[Evaluation]:
    """Measure the day's models. Once the day is decided, they stay compared with what was deployed then."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    exported = EXPORT.require(config, date, export_key(config, verdict))
    rival = _rival(config.repository.history(), date, decision_key(config, exported.fingerprint))
    folders, failures = _methods(config, date, verdict)

    def work(folder: Path) -> Evaluation:
        window, repository = open_window(config, verdict), config.repository
        scorers = {"student": Scorer(exported.folder / MODEL_FILE)}
        if rival:
            scorers["deployed"] = repository.scorer(rival)
        seen = repository.trained_keys(rival) if rival else np.empty(0, np.uint64)
        metric, labels = _labels(window, seen, config.data.unvoted)
        usable = labels >= 0
        rows, labels = window.for_the_gate[metric].where(usable), labels[usable]
        scores = {name: score_rows(scorer, rows) for name, scorer in scorers.items()}
        scores |= {name: np.load(place / SCORES)[metric][usable] for name, place in folders.items()}
        np.savez(folder / SCORES, allow_pickle=False, usable=usable, labels=labels, **scores)

        names = ["student", "sdm", "deployed", *config.train.baselines]
        aucs = {name: auc(labels, scores[name]) if name in scores else None for name in names}
        comparable = aucs["student"] is not None and aucs["deployed"] is not None
        shown = ", ".join(f"{name} {value:.3f}" for name, value in aucs.items() if value is not None)
        log.info("evaluate: %s on %d rows: %s", metric, len(rows), shown or "undefined")
        return Evaluation(
            candidate=exported.fingerprint,
            deployed_version=rival,
            metric=metric,
            rows=len(rows),
            positives=int(labels.sum()),
            auc=aucs,
            difference=interval(labels, scores["student"], rows.keys, scores["deployed"]) if comparable else None,
            failures=failures,
        )

    return EVALUATE.produce(config, date, fingerprint(exported.fingerprint, rival, list(folders), failures), work)


def score_rows(scorer: Scorer, rows: Rows) -> np.ndarray:
    kinds = {column.name: column.kind for column in scorer.columns}
    return np.concatenate([scorer.score(table) for table in rows.batches(kinds)])


def _rival(history: History, date: dt.date, key: str) -> str | None:
    standing = history.standing_decision(date, key)
    return standing.compared_with if standing else history.deployed


def _methods(config: Config, date: dt.date, verdict: Verdict) -> tuple[dict[str, Path], dict[str, str]]:
    """The folders of the methods that have scores, and why the others have none."""
    folders = {"sdm": TRAIN["sdm"].require(config, date, train_key(config, verdict, "sdm")).folder}
    failures: dict[str, str] = {}
    for name in config.train.baselines:
        key = train_key(config, verdict, name)
        if output := TRAIN[name].cached(config, date, key):
            folders[name] = output.folder
        else:
            failed = TRAIN[name].cached(config, date, f"failed {key}")
            failures[name] = str(failed.result.error) if failed else "it did not finish."
    return folders, failures


def _labels(window: Window, trained_on: np.ndarray, unvoted: str) -> tuple[Metric, np.ndarray]:
    """The metric, and a label for each of its rows: -1 where the row cannot be used."""
    rows = window.for_the_gate["gold_auc"]
    gold = np.where(np.isin(rows.keys, trained_on), -1, rows.gold)
    if min((gold == 0).sum(), (gold == 1).sum()) >= MIN_GOLD:
        return "gold_auc", gold
    rows = window.for_the_gate["proxy_auc"]
    return "proxy_auc", np.where(np.isin(rows.keys, trained_on), -1, plain_vote(rows.votes(window.sources), unvoted))
