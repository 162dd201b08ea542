"""Starts TensorFlow quietly, and names the device."""

import importlib
import os

from labelmill.errors import need_extras
from labelmill.integrations.cluster import strategy

DEFAULTS = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_ENABLE_ONEDNN_OPTS": "0", "TF_FORCE_GPU_ALLOW_GROWTH": "true"}


def start_tensorflow() -> str:
    """Import TensorFlow, and return the name of the device that will train."""
    need_extras("train")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    for name, value in DEFAULTS.items():
        os.environ.setdefault(name, value)
    tf = importlib.import_module("tensorflow")
    gpus = tf.config.list_physical_devices("GPU")
    shared = strategy()
    device = "CPU"
    if gpus:
        details = tf.config.experimental.get_device_details(gpus[0])
        device = f"GPU ({details.get('device_name', gpus[0].name)})"
    return f"{device} x {shared.num_replicas_in_sync}" if shared else device
