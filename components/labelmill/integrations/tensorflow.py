"""Starts TensorFlow quietly, names the device, and sets the precision."""

import functools
import importlib
import logging
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from labelmill.errors import need_extras
from labelmill.integrations.cluster import strategy
from labelmill.integrations.gpu_faults import explain_missing_gpu, gpu_is_present, gpus_are_hidden
from labelmill.integrations.process import quick_imports
from labelmill_serving import InputError

log = logging.getLogger(__name__)
DEFAULTS = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}
# TensorFlow and Keras require none of these. They import those that are installed, for features that we do not use.
UNUSED = ("IPython", "PIL", "cv2", "huggingface_hub", "jax", "matplotlib", "scipy.signal")
# scikit-learn imports this at its start, which takes half a second. SciPy loads it if it is ever used.
DEFERRED = ("scipy.stats",)


def start_tensorflow(require_gpu: bool = False) -> str:
    """Import TensorFlow, and return the name of the device that will train.

    Raises:
        InputError: A GPU is required, and TensorFlow finds none. The message says why.
    """
    tf = import_tensorflow()
    gpus = tf.config.list_physical_devices("GPU")
    device = "CPU"
    if gpus:
        details = tf.config.experimental.get_device_details(gpus[0])
        device = f"GPU ({details.get('device_name', gpus[0].name)})"
    elif require_gpu:
        reason = explain_missing_gpu(tf.test.is_built_with_cuda())
        raise InputError(
            f"train.require_gpu is set, and TensorFlow finds no GPU. {reason}\nTo train on the CPU, unset the key."
        )
    elif gpu_is_present() and not gpus_are_hidden():
        _warn_of_unused_gpu(tf.test.is_built_with_cuda())
    shared = strategy()
    return f"{device} x {shared.num_replicas_in_sync}" if shared else device


@functools.cache
def import_tensorflow() -> Any:
    """Import TensorFlow and Keras, and look for no device yet."""
    need_extras("train")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    with quick_imports(without=UNUSED, deferred=DEFERRED):
        tf = importlib.import_module("tensorflow")
        importlib.import_module("keras")
    return tf


@contextmanager
def full_precision() -> Iterator[None]:
    """Compute in true float32, as a server does.

    From Ampere on, a GPU multiplies in TF32, which keeps 10 of 23 bits. Turning that off does not reach a function
    that XLA has already compiled for the GPU, so the work also goes to the CPU.
    """
    tf = import_tensorflow()
    was_enabled = tf.config.experimental.tensor_float_32_execution_enabled()
    tf.config.experimental.enable_tensor_float_32_execution(False)
    try:
        with tf.device("/CPU:0"):
            yield
    finally:
        tf.config.experimental.enable_tensor_float_32_execution(was_enabled)


def on_this_thread() -> AbstractContextManager[None]:
    """Keep this thread's graphs off TensorFlow's pool of threads. They take longer, but less CPU."""
    return import_tensorflow().experimental.function_executor_type("SINGLE_THREADED_EXECUTOR")


@functools.cache  # once, however many models are trained
def _warn_of_unused_gpu(built_with_cuda: bool) -> None:
    log.warning(
        "This machine has a GPU that TensorFlow does not find, so the CPU trains. %s\n"
        "If you want the CPU, set CUDA_VISIBLE_DEVICES=-1.",
        explain_missing_gpu(built_with_cuda),
    )
