"""Opens ONNX Runtime's sessions."""

import os
from pathlib import Path
from typing import Any

os.environ["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY") or "1"  # it is read on import
import onnxruntime as ort

if os.environ["ORT_DISABLE_TELEMETRY"] == "1":
    ort.disable_telemetry_events()  # all that can be done for a program that imported ONNX Runtime before us

CUDA = "CUDAExecutionProvider"
CPU = "CPUExecutionProvider"


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def open_session(model: bytes | Path, threads: int | None = None, gpu: bool = False) -> ort.InferenceSession:
    """With `gpu`, the model runs on one if ONNX Runtime has one. A session keeps the bytes that it is given."""
    options = ort.SessionOptions()
    # Left to itself, ONNX Runtime counts the host's cores and pins threads to ones we may not use.
    options.intra_op_num_threads = threads or min(usable_cores(), 8)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.log_severity_level = 4  # failures arrive as exceptions
    providers: list[Any] = [CPU]
    if gpu and CUDA in ort.get_available_providers():
        ort.preload_dlls()  # CUDA's libraries may be installed as wheels
        providers.insert(0, (CUDA, {"use_tf32": "0"}))  # TF32 is too coarse to match a server's CPU
    return ort.InferenceSession(model, options, providers=providers)
