"""Why TensorFlow finds no GPU, in its own words, and what to do about it."""

import functools
import os
import re
import subprocess
import sys
from pathlib import Path

DEVICES = Path("/dev")
PROBE = "import tensorflow as tf; tf.config.list_physical_devices('GPU')"
PROBE_SECONDS = 120
# TensorFlow names a library that it could not load only in the verbose log of its loader.
VERBOSE = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
LOG_LINE = re.compile(r"(?P<file>\w+)\.cc:\d+\] (?P<message>.+)")
GPU_SOURCES = ("dso_loader", "cuda", "gpu_device")  # the starts of the names of the files that look for one
MAX_REASONS = 12


def gpus_are_hidden() -> bool:
    return os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")


def gpu_is_present() -> bool:
    """Whether the machine or the container has an NVIDIA device, which takes no library to see."""
    return any(DEVICES.glob("nvidia[0-9]*"))


def explain_missing_gpu(built_with_cuda: bool) -> str:
    """The reason, and the remedy. It may take seconds."""
    if gpus_are_hidden():
        return f"CUDA_VISIBLE_DEVICES={os.environ['CUDA_VISIBLE_DEVICES']!r} hides them all. Unset it."
    if not built_with_cuda:
        return "This TensorFlow was built without CUDA. On Linux, install labelmill[gpu] in place of tensorflow-cpu."
    return explain_log(_verbose_log())


def explain_log(log: str) -> str:
    lines = filter(None, map(LOG_LINE.search, log.splitlines()))
    messages = [line["message"] for line in lines if line["file"].startswith(GPU_SOURCES)]
    reasons = [message for message in dict.fromkeys(messages) if not message.startswith("Successfully")]
    quoted = reasons[:MAX_REASONS] or log.strip().splitlines()[-1:] or ["(nothing)"]
    return "\n  ".join(["It says:", *quoted]) + "\n" + _remedy("\n".join(reasons))


def _remedy(reasons: str) -> str:
    unloaded = re.findall(r"Could not load dynamic library '(.+?)'", reasons)
    if any(name.startswith("libcuda.") for name in unloaded):
        return (
            "libcuda is NVIDIA's driver. Install it, or add its folder to LD_LIBRARY_PATH, which is now "
            f"{os.environ.get('LD_LIBRARY_PATH') or 'empty'}. On GKE it is /usr/local/nvidia/lib64, in a pod that "
            "asks for nvidia.com/gpu; Docker needs --gpus. CUDA's other libraries come with labelmill[gpu]."
        )
    if unloaded or "Cannot dlopen" in reasons:
        return "CUDA's libraries come with labelmill[gpu]. From a checkout, install it with: pip install '.[gpu]'"
    return "Check that `nvidia-smi` lists a GPU here, and that the driver is new enough for labelmill[gpu]'s CUDA."


@functools.cache
def _verbose_log() -> str:
    """TensorFlow reads its log level and looks for GPUs only once, so another process has to look again."""
    try:
        return subprocess.run(
            [sys.executable, "-c", PROBE],
            env=os.environ | VERBOSE,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=PROBE_SECONDS,
            check=False,
        ).stderr
    except subprocess.TimeoutExpired:
        return f"(no answer in {PROBE_SECONDS} seconds)"
