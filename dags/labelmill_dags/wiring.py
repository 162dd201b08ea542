"""Which step follows which."""

from labelmill import Config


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
