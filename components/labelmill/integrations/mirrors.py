"""Brings the copies of the model repository up to date."""

from labelmill.config import Config
from labelmill.integrations.mlflow import track
from labelmill.integrations.publishing import publish_or_warn
from labelmill.store.outcome import Outcome


def update_mirrors(config: Config, outcome: Outcome | None = None) -> list[str]:
    """Call it once a day has ended, or a command has changed the history. Returns the warnings, which it has logged."""
    warnings = publish_or_warn(config)  # first, since servers wait for it
    if warning := track(config, outcome):
        warnings.append(warning)
    return warnings
