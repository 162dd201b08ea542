"""Fits one estimator on the day's window, and stores it with its scores on the rows set aside."""

import logging
import time

import numpy as np
import tensorflow as tf

from labelmill.config import Config
from labelmill.dataset import Dataset, load_dataset
from labelmill.store import Output
from labelmill.training.cluster import ClusterError, strategy, workers
from labelmill.training.outputs import MODEL, SCORES, Learned, Method, Source, Trained
from labelmill.training.runtime import Job, ProgressLog
from labelmill.validate import Verdict
from labelmill_models import CVL, SDM, Student, Vote
from labelmill_models.estimator import Estimator

log = logging.getLogger(__name__)


def fit_method(config: Config, verdict: Verdict, method: Method, job: Job) -> Trained:
    data, seed, unvoted = load_dataset(config, verdict), config.seed, config.data.unvoted
    if method != "sdm":
        return _fit({"cvl": CVL, "vote": Vote}[method](unvoted=unvoted, seed=seed), data, job)
    sdm = SDM(preset=config.train.preset, unvoted=unvoted, seed=seed)
    trained = _fit(sdm, data, job)
    for place, name in enumerate(data.window.sources):
        cast = sum(day.summary.sources[name].total for day in data.window.days if name in day.summary.sources)
        trained.sources[name] = Source(coverage=cast / len(data.window.rows), weight=sdm.source_quality_[place])
        votes, weights = data.votes[:, place], sdm.vote_weights_[:, place]
        votes, copies = votes[votes >= 0], (sdm.family_ == sdm.family_[place]).sum()
        trained.learned[name] = Learned(
            vote_weights=weights.tolist(),
            votes=len(votes),
            strength=copies * weights[np.unique(votes)].max(initial=0),
            lean=sdm.lean_[0, place],
            lean_error=sdm.lean_[1, place],
        )
    return trained


def fit_student(config: Config, verdict: Verdict, teacher: Output[Trained], job: Job) -> Trained:
    student = Student(SDM.load(teacher.folder / MODEL), seed=config.seed)
    trained = _fit(student, load_dataset(config, verdict), job)
    return trained.model_copy(update={"sources": teacher.result.sources, "learned": teacher.result.learned})


def _fit(estimator: Estimator, data: Dataset, job: Job) -> Trained:
    start, progress = time.monotonic(), ProgressLog(job.name)
    try:
        estimator.fit(
            data.features, data.votes, data.rows.gold, progress=progress, checkpoint=job.checkpoint, strategy=strategy()
        )
    except tf.errors.OpError as error:
        if workers()[1] == 1:
            raise
        raise ClusterError(
            f"{job.name} lost touch with another worker ({type(error).__name__}). Run the step again on all of them."
        ) from error
    estimator.save(job.folder / MODEL)
    scores = {metric: estimator.predict_proba(rows)[:, 1] for metric, rows in data.for_the_gate.items()}
    np.savez(job.folder / SCORES, allow_pickle=False, **scores)
    seconds, rows = round(time.monotonic() - start, 1), len(data.rows)
    log.info("%s: %d rows, %d parameters, on %s, %.1f s", job.name, rows, estimator.n_parameters_, job.device, seconds)
    return Trained(device=job.device, rows=rows, parameters=estimator.n_parameters_, seconds=seconds)
