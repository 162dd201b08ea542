"""Starts TensorFlow quietly, names the device, and reports progress."""

import importlib
import logging
import os
import time
from pathlib import Path
from typing import NamedTuple

from labelmill.errors import need_extras
from labelmill.training.checkpoints import FileCheckpoint
from labelmill.training.cluster import strategy

log = logging.getLogger(__name__)
PROGRESS_SECONDS = 2


def start_tensorflow() -> str:
    """Import TensorFlow, and return the name of the device that will train."""
    need_extras("train")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    defaults = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    tf = importlib.import_module("tensorflow")
    gpus, shared = tf.config.list_physical_devices("GPU"), strategy()
    device = (
        f"GPU ({tf.config.experimental.get_device_details(gpus[0]).get('device_name', gpus[0].name)})"
        if gpus
        else "CPU"
    )
    return f"{device} x {shared.num_replicas_in_sync}" if shared else device


class Job(NamedTuple):
    """One fit: what to call it, where it runs, and where its files go."""

    name: str
    device: str
    folder: Path
    checkpoint: FileCheckpoint


class ProgressLog:
    """Logs a round every few seconds, which suits a terminal and a task's log alike."""

    def __init__(self, step: str) -> None:
        self._step, self._last = step, time.monotonic()

    def __call__(self, done: int, total: int, loss: float) -> None:
        if done < total and time.monotonic() - self._last >= PROGRESS_SECONDS:
            self._last = time.monotonic()
            log.info("%s: round %d of %d, loss %.4f", self._step, done, total, loss)
