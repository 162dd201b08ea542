"""What Airflow's pods and Kubeflow's have in common."""

from labelmill import Config

SECRET_PATH = "/var/run/labelmill"


def mount_path(config: Config) -> str:
    """Where pods mount the shared volume. It holds the project, at the path that the orchestrator sees too."""
    if config.kubernetes and config.kubernetes.mount_path:
        return config.kubernetes.mount_path
    return str(config.folder)
