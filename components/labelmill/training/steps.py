"""The three steps' bookkeeping: what each needs, and whether its work is already done."""

import datetime as dt
import logging
import tempfile
from collections.abc import Callable
from pathlib import Path

from labelmill.config import Config
from labelmill.days import parse_date
from labelmill.store import Output, Slot, day_folder
from labelmill.training.checkpoints import FileCheckpoint
from labelmill.training.cluster import ClusterError, workers
from labelmill.training.outputs import DISTILL, EXPORT, TRAIN, Exported, Method, Trained, export_key, train_key
from labelmill.training.runtime import Job, start_tensorflow
from labelmill.validate import passed_verdict
from labelmill_serving import InputError

log = logging.getLogger(__name__)


def train(config: Config, date: dt.date | str, method: Method = "sdm") -> Output[Trained]:
    """Train SDM or a baseline. A baseline's failure is stored in its result, and tried again next time."""
    if method not in TRAIN:
        raise InputError(f"there is no method {method!r}. The methods are {', '.join(TRAIN)}.")
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    key = train_key(config, verdict, method)

    def fit(job: Job) -> Trained:
        from labelmill.training.fitting import fit_method

        return fit_method(config, verdict, method, job)

    try:
        return _produce(TRAIN[method], config, date, key, fit)
    except Exception as error:
        if method == "sdm" or isinstance(error, InputError | OSError | ClusterError):
            raise
        failed = Trained(error=f"{type(error).__name__}: {str(error)[:300]}")
        log.warning("The %s baseline failed, and the day goes on without it. %s", method, failed.error)
        TRAIN[method].discard(config, date)
        return TRAIN[method].produce(config, date, f"failed {key}", lambda _: failed)


def distill(config: Config, date: dt.date | str) -> Output[Trained]:
    """Distil the day's SDM into the student."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    teacher = TRAIN["sdm"].require(config, date, train_key(config, verdict, "sdm"))

    def fit(job: Job) -> Trained:
        from labelmill.training.fitting import fit_student

        return fit_student(config, verdict, teacher, job)

    return _produce(DISTILL, config, date, train_key(config, verdict, "student"), fit)


def export(config: Config, date: dt.date | str) -> Output[Exported]:
    """Write the student and its encoder as one ONNX file, and check it against Keras."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    student = DISTILL.require(config, date, train_key(config, verdict, "student"))

    def work(folder: Path) -> Exported:
        start_tensorflow()
        from labelmill.training.exporting import export_student

        return export_student(config, verdict, student, folder)

    return EXPORT.produce(config, date, export_key(config, verdict), work)


def _produce(
    slot: Slot[Trained], config: Config, date: dt.date, key: str, fit: Callable[[Job], Trained]
) -> Output[Trained]:
    """Every worker trains, and the first one stores the result."""
    first = workers()[0] == 0
    checkpoint = FileCheckpoint(day_folder(config, date) / f"{slot.name}.checkpoint", key, writes=first)

    def work(folder: Path) -> Trained:
        device = start_tensorflow()
        if config.train.require_gpu and not device.startswith("GPU"):
            raise InputError(
                "train.require_gpu is set, and TensorFlow finds no GPU. "
                "Check the node, its driver and that tensorflow[and-cuda] is installed, or unset the key."
            )
        return fit(Job(slot.command, device, folder, checkpoint))

    if first:
        output = slot.produce(config, date, key, work)
        checkpoint.clear()
        return output
    if not slot.cached(config, date, key):
        with tempfile.TemporaryDirectory() as scratch:
            work(Path(scratch))
    with slot.lock(config, date):  # the first worker holds it until it has published
        return slot.require(config, date, key)
