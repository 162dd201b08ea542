"""What each fit needs, whether it is already done, and what becomes of one that fails."""

import datetime as dt
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.config.methods import TEACHER, find_method
from labelmill.integrations.cluster import ClusterError, workers
from labelmill.integrations.tensorflow import start_tensorflow
from labelmill.steps.train.checkpoints import FileCheckpoint
from labelmill.steps.train.job import Job
from labelmill.store.encoded import Encoded, require_encoding
from labelmill.store.fingerprints import digest
from labelmill.store.slots import Output, Slot, day_folder
from labelmill.store.trained import DISTILL, FAILED, STUDENT, TRAIN, Failure, Trained, require_model, train_key
from labelmill.store.verdict import passed_verdict
from labelmill.store.window import open_window
from labelmill_serving import InputError

log = logging.getLogger(__name__)


def train(config: Config, date: dt.date | str, name: str = TEACHER.name) -> Output[Trained] | Output[Failure]:
    """Train the method of this name. A baseline that fails gives a `Failure`, so that the day can go on."""
    method = find_method(name)
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    _, encoded = require_encoding(config, date, verdict)
    key = train_key(config, verdict, name)

    def fit(job: Job) -> Trained:
        from labelmill.steps.train.fitting import fit_baseline, fit_teacher

        if method == TEACHER:
            return fit_teacher(config, open_window(config, verdict), job)
        return fit_baseline(config, method, job)

    try:
        return _produce(TRAIN[name], config, date, key, encoded, fit)
    except Exception as error:
        if method == TEACHER or isinstance(error, InputError | OSError | ClusterError):
            raise
        failure = Failure(error=f"{type(error).__name__}: {str(error)[:300]}")
        log.warning("The %s baseline failed, and the day goes on without it. %s", name, failure.error)
        TRAIN[name].discard(config, date)
        return FAILED[name].produce(config, date, key, lambda folder: failure, reusable=failure.__eq__, quiet=True)


def distill(config: Config, date: dt.date | str) -> Output[Trained]:
    """Distil the day's SDM into the student."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    _, encoded = require_encoding(config, date, verdict)
    teacher = require_model(config, date, verdict, TEACHER.name, encoded.result.encoder)

    def fit(job: Job) -> Trained:
        from labelmill.steps.train.fitting import fit_student

        return fit_student(config, teacher, job)

    return _produce(DISTILL, config, date, train_key(config, verdict, STUDENT), encoded, fit)


def _produce(
    slot: Slot[Trained],
    config: Config,
    date: dt.date,
    key: str,
    encoded: Output[Encoded],
    fit: Callable[[Job], Trained],
) -> Output[Trained]:
    """Every worker trains, and the first one stores the result."""
    encoder = encoded.result.encoder
    checkpoint = FileCheckpoint(day_folder(config, date), slot.name, digest(key, encoder), workers())

    def work(folder: Path) -> Trained:
        device = start_tensorflow(config.train.require_gpu)
        return fit(Job(name=slot.command, device=device, encoded=encoded, folder=folder, checkpoint=checkpoint))

    if workers().place == 0:
        output = slot.produce(config, date, key, work, reusable=lambda trained: trained.fits(encoder))
        checkpoint.clear()
        return output
    done = slot.cached(config, date, key)
    if not (done and done.result.fits(encoder)):
        with tempfile.TemporaryDirectory() as scratch:
            work(Path(scratch))
    with slot.lock(config, date):  # the first worker holds it until it has published
        output = slot.require(config, date, key)
    checkpoint.clear()
    return output
