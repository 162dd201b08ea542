"""Brings the copies of the model repository up to date."""

from labelmill.config import Config
from labelmill.integrations.mlflow import track
from labelmill.store.outcome import Outcome


def update_mirrors(config: Config, outcome: Outcome | None = None) -> list[str]:
    """Call it once a day has ended, or a command has changed the history. Returns the warnings, which it has logged."""
    warning = track(config, outcome)
    return [warning] if warning else []
