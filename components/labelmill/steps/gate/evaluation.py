"""Scores the exported file and the deployed file on rows that neither was trained on."""

import datetime as dt
import functools
import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from labelmill.config import Config
from labelmill.config.data import Data
from labelmill.config.dates import parse_date
from labelmill.config.methods import TEACHER
from labelmill.metrics.auc import auc, interval
from labelmill.metrics.majority import plain_vote
from labelmill.steps.gate.classes import is_enough_gold, judged_among
from labelmill.steps.gate.evidence import gather_evidence, gone_columns
from labelmill.store.day import Tally
from labelmill.store.evaluation import EVALUATE, MIN_GOLD, MIN_VOTED, Evaluation
from labelmill.store.fingerprints import digest, fingerprint
from labelmill.store.keys import is_among
from labelmill.store.labels import Purpose
from labelmill.store.matching import Matching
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
        scorers = {"student": Scorer(exported.folder / MODEL_FILE, cache=config.embeddings_path)}
        classes = config.data.classes
        matching = Matching(classes, verdict.classes)
        deployed = repository.scorer(rival) if rival else None
        if deployed and Matching(deployed.classes, verdict.classes).is_comparable:
            scorers["deployed"] = deployed
            matching = Matching(deployed.classes, verdict.classes)
        seen = repository.trained_keys(rival) if rival else np.empty(0, np.uint64)
        gold = _usable_gold(window, seen, matching)
        metric: Metric = "gold_auc" if is_enough_gold(gold.labels, window.gate_labels.key, matching) else "proxy_auc"
        labels = gold.labels if metric == "gold_auc" else _proxy(window, seen, config.data)
        usable = labels >= 0
        rows = window.for_the_gate[metric].where(usable)
        labels = labels[usable]
        scores = {name: rows.scores(scorer, gone_columns(scorer, verdict)) for name, scorer in scorers.items()}
        if "deployed" in scores:
            scores["deployed"] = matching.scores(scores["deployed"])
        scores |= {name: np.load(place / SCORES)[metric][usable] for name, place in folders.items()}
        np.savez(folder / SCORES, allow_pickle=False, usable=usable, labels=labels, **scores)

        judged = None
        unjudged = []
        if len(classes) > 2:
            judged = judged_among(matching.shared, labels, rows.keys, MIN_GOLD if metric == "gold_auc" else MIN_VOTED)
            unjudged = [label for label in matching.shared if label not in judged]
        names = ["student", TEACHER.name, "deployed", *config.train.baselines]
        aucs = {name: auc(labels, scores[name], judged) if name in scores else None for name in names}
        shown = ", ".join(f"{name} {value:.3f}" for name, value in aucs.items() if value is not None)
        log.info("evaluate: %s on %d rows: %s", metric, len(rows), shown or "undefined")
        evaluation = Evaluation(
            candidate=exported.fingerprint,
            deployed_version=rival,
            metric=metric,
            rows=len(rows),
            positives=int((labels == 1).sum()),
            auc=aucs,
            difference=None,
            failures=failures,
            window=verdict.data_key,
            gone_columns=gone_columns(deployed, verdict) if deployed else [],
            gold=Tally.of(gold.labels),
            gold_trained_on=int(is_among(window.gate_labels.key, seen).sum()),
            classes=classes,
            class_change=Matching(deployed.classes, verdict.classes).change() if deployed else None,
            labels=Tally.of(labels),
            judged=judged,
            unjudged=[classes[label] for label in unjudged],
        )
        if aucs["student"] is not None and aucs["deployed"] is not None:
            evaluation.difference = interval(labels, scores["student"], rows.keys, scores["deployed"], classes=judged)
        if rival and "deployed" in scorers:
            votes_on = functools.partial(gather_evidence, config, verdict, window, scorers["student"], rival)
            if not gold.is_recent:
                evaluation.votes = votes_on(matching.shared)
            if unjudged and metric == "gold_auc":
                evaluation.votes_on_unjudged = votes_on(unjudged)
        return evaluation

    sources = [verdict.since, config.data.sources, config.data.retired, config.data.intermittent]
    key = fingerprint(exported.fingerprint, rival, list(folders), failures, sources)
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


class _Gold(NamedTuple):
    labels: np.ndarray  # for each of the gate's gold rows, or -1 where it is not used
    is_recent: bool


def _usable_gold(window: Window, trained_on: np.ndarray, matching: Matching) -> _Gold:
    """The gold that arrived in the window, if there is enough of it. Otherwise older gold counts as well.

    Labels that were asked for to settle one review are too few to judge every later day by.
    """
    known = window.gate_labels
    labels = np.where(is_among(known.key, trained_on), -1, known.label)
    arrived_in_window = known.arrived >= np.datetime64(window.days[0].date)
    if is_enough_gold(np.where(arrived_in_window & (known.purpose != Purpose.REVIEW), labels, -1), known.key, matching):
        return _Gold(np.where(arrived_in_window, labels, -1), is_recent=True)
    return _Gold(labels, is_recent=False)


def _proxy(window: Window, trained_on: np.ndarray, data: Data) -> np.ndarray:
    rows = window.for_the_gate["proxy_auc"]
    labels = plain_vote(rows.votes(window.sources), data.unvoted, classes=data.class_count)
    return np.where(is_among(rows.keys, trained_on), -1, labels)
