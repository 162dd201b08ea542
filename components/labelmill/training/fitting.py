"""Fits one estimator on the day's window, and stores it with its scores on the rows set aside."""

import logging
import time
from pathlib import Path

import numpy as np

from labelmill.config import Config
from labelmill.dataset import Dataset, load_dataset
from labelmill.store import Output
from labelmill.training.outputs import MODEL, SCORES, Method, Source, Trained
from labelmill.training.runtime import ProgressLog
from labelmill.validate import Verdict
from labelmill_models import CVL, SDM, Student, Vote
from labelmill_models.estimator import Estimator

log = logging.getLogger(__name__)


def fit_method(config: Config, verdict: Verdict, method: Method, device: str, folder: Path) -> Trained:
    data, seed, unvoted = load_dataset(config, verdict), config.seed, config.data.unvoted
    if method != "sdm":
        baseline = {"cvl": CVL, "vote": Vote}[method](unvoted=unvoted, seed=seed)
        return _fit(f"train {method}", baseline, data, device, folder)
    sdm = SDM(preset=config.train.preset, unvoted=unvoted, seed=seed)
    trained = _fit("train sdm", sdm, data, device, folder)
    cast = np.array(
        [
            sum(day.summary.sources[name].total for day in data.window.days if name in day.summary.sources)
            for name in data.window.sources
        ]
    )
    for name, votes, weight in zip(data.window.sources, cast, sdm.source_quality_, strict=True):
        trained.sources[name] = Source(coverage=votes / len(data.window.rows), weight=weight)
    return trained


def fit_student(config: Config, verdict: Verdict, teacher: Output[Trained], device: str, folder: Path) -> Trained:
    student = Student(SDM.load(teacher.folder / MODEL), seed=config.seed)
    trained = _fit("distill", student, load_dataset(config, verdict), device, folder)
    return trained.model_copy(update={"sources": teacher.result.sources})


def _fit(step: str, estimator: Estimator, data: Dataset, device: str, folder: Path) -> Trained:
    start = time.monotonic()
    estimator.fit(data.features, data.votes, data.rows.gold, progress=ProgressLog(step))
    estimator.save(folder / MODEL)
    scores = {metric: estimator.predict_proba(rows)[:, 1] for metric, rows in data.for_the_gate.items()}
    np.savez(folder / SCORES, allow_pickle=False, **scores)
    seconds, rows = round(time.monotonic() - start, 1), len(data.rows)
    log.info("%s: %d rows, %d parameters, on %s, %.1f s", step, rows, estimator.n_parameters_, device, seconds)
    return Trained(device=device, rows=rows, parameters=estimator.n_parameters_, seconds=seconds)
