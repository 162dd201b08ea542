"""What Airflow's pods and Kubeflow's have in common."""

import datetime as dt

from labelmill import Config

RETRIES = 2
RETRY_DELAY = dt.timedelta(minutes=2)
GPU = "nvidia.com/gpu"
# For a pod that asks for no GPU. NVIDIA's base images set this to `all`, which can show it the node's GPUs.
NO_GPUS = {"NVIDIA_VISIBLE_DEVICES": "void"}


def mount_path(config: Config) -> str:
    """Where pods mount the shared volume. It holds the project, at the path that the orchestrator sees too."""
    if config.kubernetes and config.kubernetes.mount_path:
        return config.kubernetes.mount_path
    return str(config.folder)
