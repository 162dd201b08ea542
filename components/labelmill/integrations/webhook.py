"""Announces what became of a day, once. A delivery that fails only warns, and a rerun tries it again."""

import contextlib
import datetime as dt
import logging
import os
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from labelmill.config import Config, load_config
from labelmill.config.orchestration import Notify
from labelmill.config.yaml_files import read_yaml
from labelmill.integrations.delivery import UndeliveredError, deliver
from labelmill.store.evaluation import NEEDS_REVIEW
from labelmill.store.fingerprints import digest
from labelmill.store.outcome import Outcome, stale_warning
from labelmill_serving.errors import DamagedError, InputError
from labelmill_serving.repository.files import Document
from labelmill_serving.repository.history import AWAITING_APPROVAL

log = logging.getLogger(__name__)
MAX_KEYS = 1000


class Announced(Document):
    # Digests of the latest events that were posted, so that a rerun does not post them again.
    keys: list[str] = []


@dataclass(frozen=True)
class _Project:
    """As much of a config as a notification needs."""

    name: str
    notify: Notify
    store_path: Path | None


class _KeysOfBrokenConfig(BaseModel):
    name: str = "labelmill"
    store: str = Config.model_fields["store"].default
    notify: Notify = Notify()


def announce(config: Config, outcome: Outcome) -> None:
    date = dt.date.fromisoformat(str(outcome.date))
    headlines = {
        "promoted": f"version {outcome.version} is promoted",
        "blocked": "the day is blocked",
        NEEDS_REVIEW: f"version {outcome.version} needs a review",
        AWAITING_APPROVAL: f"version {outcome.version} awaits approval",
    }
    event = outcome.reason_code if outcome.status == "kept" else outcome.status
    if event in headlines:
        _post(config, event, str(date), f"{headlines[event]}. {outcome.reason}", outcome)
    announce_if_stale(config, date)


def announce_if_stale(config: Config, date: dt.date) -> None:
    if warning := stale_warning(config, date):
        _post(config, "stale", str(date), warning)


def announce_error(config_path: str | Path, outcome: Outcome, task: str | None = None, run: str | None = None) -> None:
    """Say that a run has failed for good, even if the fault is in the config or the store.

    Args:
        config_path: The project's config.
        outcome: The error.
        task: The orchestrator's task that failed.
        run: Tells one run of an orchestrator from another. Each has one announcement, whatever its errors say.
    """
    message = f"{task or 'the run'} failed: {outcome.reason}"
    _post(_project_at(Path(config_path)), "error", outcome.date, message, outcome, identity=run)


def _project_at(path: Path) -> Config | _Project:
    with contextlib.suppress(InputError):
        return load_config(path)
    try:
        keys = _KeysOfBrokenConfig.model_validate(read_yaml(path, "the config", ""))
    except (InputError, ValidationError):
        keys = _KeysOfBrokenConfig()
    store = path.parent / Path(keys.store).expanduser()
    return _Project(keys.name, keys.notify, store if store.is_dir() else None)


def _post(
    project: Config | _Project,
    event: str,
    date: str | None,
    message: str,
    outcome: Outcome | None = None,
    identity: str | None = None,
) -> None:
    url = os.environ.get("LABELMILL_WEBHOOK", "").strip() or project.notify.webhook
    if not url or not project.notify.wants(event):
        return
    text = f"{project.name}, {date}: {message}" if date else f"{project.name}: {message}"
    fields = {"event": event, "name": project.name, "date": date, "outcome": outcome.model_dump() if outcome else None}
    key = digest(event, identity) if identity else digest(event, date, message)
    path = project.store_path and project.store_path / f"announced-{project.name}.json"
    with contextlib.ExitStack() as stack:
        sent = []
        if path:
            with contextlib.suppress(OSError, DamagedError):  # better twice than never
                stack.enter_context(FileLock(path.with_suffix(".lock")))
                sent = Announced.read(path).keys
        if key in sent:
            return
        try:
            deliver(url, text, fields)
        except UndeliveredError as error:
            log.warning("The webhook did not take the %s event: %s", event, error)
            return
        if path:
            _remember(path, [*sent, key])


def _remember(path: Path, keys: list[str]) -> None:
    try:
        Announced(keys=keys[-MAX_KEYS:]).write(path)
    except OSError as error:
        log.warning("The notification was sent, but could not be recorded, so a rerun may repeat it: %s", error)
