"""What Airflow's pods and Kubeflow's have in common."""

import datetime as dt

from labelmill import Config

RETRIES = 2
RETRY_DELAY = dt.timedelta(minutes=2)
GPU = "nvidia.com/gpu"


def gpu_variables(asks_for_gpu: bool) -> dict[str, str]:
    if asks_for_gpu:
        return {"TF_CPP_MIN_LOG_LEVEL": "0"}  # TensorFlow then says which library or driver it cannot load
    return {"NVIDIA_VISIBLE_DEVICES": "void"}  # NVIDIA's base images say `all`, which can show a pod the node's GPUs


def mount_path(config: Config) -> str:
    """Where pods mount the shared volume. It holds the project, at the path that the orchestrator sees too."""
    if config.kubernetes and config.kubernetes.mount_path:
        return config.kubernetes.mount_path
    return str(config.folder)
