"""Which step follows which."""

from pathlib import Path

from labelmill import Config

SECRET_PATH = "/var/run/labelmill"


def upstream(config: Config) -> dict[str, list[str]]:
    """Each step, in order, and the steps that must have succeeded before it. Baselines are listed apart."""
    return {
        "ingest": [],
        "validate": ["ingest"],
        "train_sdm": ["validate"],
        **{name: ["validate"] for name in baselines(config)},
        "distill": ["train_sdm"],
        "export": ["distill"],
        "evaluate": ["export"],
        "promote": ["evaluate"],
    }


def baselines(config: Config) -> list[str]:
    """Steps that `evaluate` waits for, and goes on without if they fail."""
    return [f"train_{name}" for name in config.train.baselines]


def arguments(step: str, config_path: Path, date: str) -> list[str]:
    """The arguments of `labelmill` that run a step."""
    return [*step.split("_"), "--date", date, "--config", str(config_path)]


def mount_path(config: Config) -> str:
    """Where pods mount the shared volume. It holds the project, at the path that the orchestrator sees too."""
    return (config.kubernetes and config.kubernetes.mount_path) or str(config.folder)
