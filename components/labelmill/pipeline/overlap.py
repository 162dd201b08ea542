"""What a whole day in one process does at the same time, where it has the cores and the memory."""

import contextlib
import datetime as dt
import functools
import importlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.config.methods import TEACHER
from labelmill.integrations.cluster import workers
from labelmill.integrations.process import process_is_ours
from labelmill.integrations.tensorflow import import_tensorflow
from labelmill.pipeline.background import in_background
from labelmill.steps.validate.tfdv_setup import UnavailableError
from labelmill.steps.validate.tfdv_worker import stop_workers, worker
from labelmill.store.day import INGEST
from labelmill.store.encoded import ENCODE, ENCODER
from labelmill.store.trained import TRAIN, train_key
from labelmill.store.verdict import VALIDATE
from labelmill_serving import InputError

LARGE_WINDOW = 1_000_000  # rows; training then needs TFDV's memory more than a next day needs its head start
MAX_OVERLAP_BYTES = 200_000_000  # of encoded rows, which each of two fits would hold
NARROW_INPUTS = 256
NARROW_SOURCES = 16  # SDM has a tower for each
BLAS_THREADS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
LATER_MODULES = ("labelmill.steps.export.exporting", "labelmill.steps.report.page")


def start_tfdv(config: Config, date: dt.date) -> None:
    """Let it load while a new day is ingested. Installing it waits until the day's files have been accepted."""
    if config.validation.tfdv != "skip" and not VALIDATE.find(config, date):
        with contextlib.suppress(UnavailableError, InputError):  # validation reports them
            worker(config, may_install=False)


def start_imports(config: Config, date: dt.date) -> None:
    """TFDV and TensorFlow each take seconds to import. If the day has yet to be validated, let the two overlap."""
    verdict = VALIDATE.find(config, date)
    validated = verdict and verdict.result.window[date] == INGEST.require(config, date).fingerprint
    if config.validation.tfdv != "skip" and not validated:
        with contextlib.suppress(UnavailableError):  # validation reports it
            worker(config).meanwhile = import_tensorflow


def free_memory(config: Config, date: dt.date) -> None:
    if INGEST.require(config, date).result.rows * config.data.window_days > LARGE_WINDOW:
        stop_workers()


def baselines_can_overlap(config: Config, date: dt.date) -> bool:
    """Whether to train them beside SDM. A small fit is mostly tracing and compiling, which use one core.

    Fits on a GPU would compete for its memory, and several workers must take their fits in the same order.
    """
    key = train_key(config, VALIDATE.require(config, date).result, TEACHER.name)
    if TRAIN[TEACHER.name].cached(config, date, key):  # a rerun need not import TensorFlow
        return False
    size = sum(file.stat().st_size for file in ENCODE.require(config, date).folder.iterdir())
    if size > MAX_OVERLAP_BYTES or workers().total > 1 or _cores() < 2:
        return False
    return not import_tensorflow().config.list_physical_devices("GPU")


def beside_teacher(baselines: Sequence[Callable[[], BaseModel]]) -> AbstractContextManager[Iterator[Any]]:
    """Train the baselines in a second thread, which then imports what the last steps need.

    Nothing asks for the imports' results: one that fails will fail again in its own step.
    """
    imports = [functools.partial(importlib.import_module, name) for name in LATER_MODULES]
    return in_background([*baselines, *imports])


def limit_threads(config: Config, date: dt.date) -> None:
    """Keep each operation of a narrow network on one thread. Sharing it out would only take the other fit's core.

    The limits hold for the whole process, in TensorFlow and in NumPy's matrix products. A user's own limits stand.
    """
    from threadpoolctl import threadpool_limits  # type: ignore[import-untyped]  # it comes with scikit-learn

    encoder = ENCODER.require(config, date).result
    sources = ENCODE.require(config, date).result.sources
    if process_is_ours() and encoder.dense + encoder.vocabulary <= NARROW_INPUTS and len(sources) <= NARROW_SOURCES:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
        if not any(name in os.environ for name in BLAS_THREADS):
            threadpool_limits(1, "blas")


def _cores() -> int:
    """The cores that this process may use, within its container's limit too."""
    from joblib import cpu_count  # type: ignore[import-untyped]  # it comes with scikit-learn

    return int(cpu_count())
