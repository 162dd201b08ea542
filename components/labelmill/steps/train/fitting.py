"""Fits one estimator on the encoded window, and stores it with its scores on the rows set aside."""

import logging
import time
from contextlib import nullcontext
from typing import get_args

import numpy as np
import tensorflow as tf

import labelmill_models
from labelmill.config import Config
from labelmill.config.methods import Method
from labelmill.integrations.cluster import ClusterError, strategy, workers
from labelmill.integrations.tensorflow import on_this_thread
from labelmill.steps.train.dataset import open_dataset
from labelmill.steps.train.job import Job, ProgressLog
from labelmill.store.matrices import Matrices, RowIndex
from labelmill.store.slots import Output
from labelmill.store.trained import MODEL, SCORES, Learned, Source, Trained
from labelmill.store.window import Window
from labelmill_models import SDM, Student
from labelmill_models.estimator import Estimator
from labelmill_serving.repository.history import Metric
from labelmill_serving.scorer import as_scores

log = logging.getLogger(__name__)


def fit_teacher(config: Config, window: Window, job: Job) -> Trained:
    sdm = SDM(preset=config.train.preset, unvoted=config.data.unvoted, seed=config.seed)
    trained = _fit(sdm, job)
    vote_counts = RowIndex.load(job.encoded.folder).vote_counts
    for place, name in enumerate(job.encoded.result.sources):
        trained.sources[name] = Source(coverage=window.coverage(name), weight=sdm.source_quality_[place])
        trained.learned[name] = _learned(sdm, place, vote_counts[:, place])
    return trained


def fit_baseline(config: Config, method: Method, job: Job) -> Trained:
    """On a CPU it leaves TensorFlow's threads to SDM. It does so even when alone, to give the very same scores."""
    estimator = getattr(labelmill_models, method.estimator)(unvoted=config.data.unvoted, seed=config.seed)
    with on_this_thread() if job.device == "CPU" else nullcontext():
        return _fit(estimator, job)


def fit_student(config: Config, teacher: Output[Trained], job: Job) -> Trained:
    student = Student(SDM.load(teacher.folder / MODEL), seed=config.seed)
    trained = _fit(student, job)
    return trained.model_copy(update={"sources": teacher.result.sources, "learned": teacher.result.learned})


def _learned(sdm: SDM, place: int, votes_by_class: np.ndarray) -> Learned:
    weights = sdm.vote_weights_[:, place]
    copies = (sdm.family_ == sdm.family_[place]).sum()
    support, support_error = sdm.lean_[:, place]
    return Learned(
        vote_weights=weights.tolist(),
        votes=votes_by_class.sum(),
        strength=copies * weights[votes_by_class > 0].max(initial=0),
        support=support,
        support_error=support_error,
    )


def _fit(estimator: Estimator, job: Job) -> Trained:
    start = time.monotonic()
    try:
        with open_dataset(job.encoded.folder) as data:
            estimator.fit_dataset(data, progress=ProgressLog(job.name), checkpoint=job.checkpoint, strategy=strategy())
    except tf.errors.OpError as error:
        if workers().total == 1:
            raise
        raise ClusterError(
            f"{job.name} lost touch with another worker ({type(error).__name__}). Run the step again on all of them."
        ) from error
    estimator.save(job.folder / MODEL)
    scores = {}
    for metric in get_args(Metric):
        scores[metric] = as_scores(estimator.predict_proba(Matrices.load(job.encoded.folder, metric).features()))
    np.savez(job.folder / SCORES, allow_pickle=False, **scores)
    trained = Trained(
        device=job.device,
        rows=job.encoded.result.rows,
        parameters=estimator.n_parameters_,
        seconds=round(time.monotonic() - start, 1),
        encoder=job.encoded.result.encoder,
    )
    log.info(
        "%s: %d rows, %d parameters, on %s, %.1f s",
        job.name,
        trained.rows,
        trained.parameters,
        trained.device,
        trained.seconds,
    )
    return trained
