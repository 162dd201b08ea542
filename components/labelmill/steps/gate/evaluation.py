"""Scores the exported file and the deployed file on recent rows that neither was trained on."""

import datetime as dt
import logging
from pathlib import Path

import numpy as np

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.config.methods import TEACHER
from labelmill.metrics.auc import auc, interval
from labelmill.metrics.majority import plain_vote
from labelmill.store.evaluation import EVALUATE, MIN_GOLD, Evaluation
from labelmill.store.fingerprints import digest, fingerprint
from labelmill.store.slots import Output
from labelmill.store.trained import EXPORT, FAILED, SCORES, TRAIN, export_key, train_key
from labelmill.store.verdict import Verdict, passed_verdict
from labelmill.store.window import Window, open_window
from labelmill_serving import Scorer
from labelmill_serving.repository import MODEL_FILE
from labelmill_serving.repository.history import History, Metric

log = logging.getLogger(__name__)


def decision_key(config: Config, candidate: str) -> str:
    return digest(candidate, config.gate.min_auc, config.gate.tolerance)


def evaluate(config: Config, date: dt.date | str, quiet: bool = False) -> Output[Evaluation]:
    """Measure the day's models. Once the day is decided, they stay compared with what was deployed then."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    exported = EXPORT.require(config, date, export_key(config, verdict))
    rival = _rival(config.repository.history(), date, decision_key(config, exported.fingerprint))
    folders, failures = _methods(config, date, verdict)

    def work(folder: Path) -> Evaluation:
        window = open_window(config, verdict)
        repository = config.repository
        scorers = {"student": Scorer(exported.folder / MODEL_FILE)}
        if rival:
            scorers["deployed"] = repository.scorer(rival)
        seen = repository.trained_keys(rival) if rival else np.empty(0, np.uint64)
        metric, labels = _labels(window, seen, config.data.unvoted)
        usable = labels >= 0
        rows = window.for_the_gate[metric].where(usable)
        labels = labels[usable]
        scores = {name: rows.scores(scorer) for name, scorer in scorers.items()}
        scores |= {name: np.load(place / SCORES)[metric][usable] for name, place in folders.items()}
        np.savez(folder / SCORES, allow_pickle=False, usable=usable, labels=labels, **scores)

        names = ["student", TEACHER.name, "deployed", *config.train.baselines]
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
            window=verdict.data_key,
        )

    key = fingerprint(exported.fingerprint, rival, list(folders), failures)
    return EVALUATE.produce(config, date, key, work, quiet=quiet)


def _rival(history: History, date: dt.date, key: str) -> str | None:
    standing = history.standing_decision(date, key)
    return standing.compared_with if standing else history.deployed


def _methods(config: Config, date: dt.date, verdict: Verdict) -> tuple[dict[str, Path], dict[str, str]]:
    """The folders of the methods that have scores, and why the others have none."""
    teacher = TRAIN[TEACHER.name].require(config, date, train_key(config, verdict, TEACHER.name))
    folders = {TEACHER.name: teacher.folder}
    failures: dict[str, str] = {}
    for name in config.train.baselines:
        key = train_key(config, verdict, name)
        if output := TRAIN[name].cached(config, date, key):
            folders[name] = output.folder
        elif failure := FAILED[name].cached(config, date, key):
            failures[name] = failure.result.error
        else:
            failures[name] = "it did not finish."
    return folders, failures


def _labels(window: Window, trained_on: np.ndarray, unvoted: str) -> tuple[Metric, np.ndarray]:
    """The metric, and a label for each of its rows: -1 where the row cannot be used."""
    rows = window.for_the_gate["gold_auc"]
    gold = np.where(np.isin(rows.keys, trained_on), -1, rows.gold)
    if min((gold == 0).sum(), (gold == 1).sum()) >= MIN_GOLD:
        return "gold_auc", gold
    rows = window.for_the_gate["proxy_auc"]
    return "proxy_auc", np.where(np.isin(rows.keys, trained_on), -1, plain_vote(rows.votes(window.sources), unvoted))
