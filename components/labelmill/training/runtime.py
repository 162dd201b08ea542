"""Starts TensorFlow quietly, names the device, and reports progress."""

import importlib
import logging
import os
import time

from labelmill.errors import need_extras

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
    gpus = tf.config.list_physical_devices("GPU")
    if not gpus:
        return "CPU"
    return f"GPU ({tf.config.experimental.get_device_details(gpus[0]).get('device_name', gpus[0].name)})"


class ProgressLog:
    """Logs a round every few seconds, which suits a terminal and a task's log alike."""

    def __init__(self, step: str) -> None:
        self._step, self._last = step, time.monotonic()

    def __call__(self, done: int, total: int, loss: float) -> None:
        if done < total and time.monotonic() - self._last >= PROGRESS_SECONDS:
            self._last = time.monotonic()
            log.info("%s: round %d of %d, loss %.4f", self._step, done, total, loss)
