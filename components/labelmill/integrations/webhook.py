"""Posts blocks, promotions, reviews and a stale model to a webhook. A failure warns, and a rerun tries again."""

import datetime as dt
import html
import http.client
import json
import logging
import os
import urllib.request

from filelock import FileLock

from labelmill.config import Config
from labelmill.store.evaluation import NEEDS_REVIEW
from labelmill.store.fingerprints import digest
from labelmill.store.outcome import Outcome, stale_warning
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository.files import Document

log = logging.getLogger(__name__)
TIMEOUT_SECONDS = 10
MAX_KEYS = 1000


class Announced(Document):
    # Digests of the latest events that were posted, so that a rerun does not post them again.
    keys: list[str] = []


def announce(config: Config, outcome: Outcome) -> None:
    date = dt.date.fromisoformat(str(outcome.date))
    if outcome.status in ("promoted", "blocked"):
        what = f"version {outcome.version} is promoted" if outcome.status == "promoted" else "the day is blocked"
        _post(config, outcome.status, date, f"{what}. {outcome.reason}", outcome)
    if outcome.reason_code == NEEDS_REVIEW:
        _post(config, NEEDS_REVIEW, date, f"version {outcome.version} needs a review. {outcome.reason}", outcome)
    announce_if_stale(config, date)


def announce_if_stale(config: Config, date: dt.date) -> None:
    if warning := stale_warning(config, date):
        _post(config, "stale", date, warning)


def _post(config: Config, event: str, date: dt.date, message: str, outcome: Outcome | None = None) -> None:
    url = os.environ.get("LABELMILL_WEBHOOK") or config.notify.webhook
    if not url:
        return
    path = config.store_path / f"announced-{config.name}.json"
    key = digest(event, date, message)
    # Chat services read <...> as markup, and the message may quote a user's names.
    text = html.escape(f"{config.name}, {date}: {message}", quote=False)
    body = {
        "text": text,
        "event": event,
        "name": config.name,
        "date": str(date),
        "outcome": outcome.model_dump() if outcome else None,
    }
    with FileLock(path.with_suffix(".lock")):
        try:
            sent = Announced.read(path).keys
        except (FileNotFoundError, DamagedError):
            sent = []
        if key in sent:
            return
        try:
            if not url.startswith(("http://", "https://")):
                raise ValueError
            request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
            urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()
        except (ValueError, http.client.InvalidURL):  # their messages would quote the URL, which is a secret
            log.warning("The webhook is not a valid http or https URL, so the %s event was not announced.", event)
        except (OSError, http.client.HTTPException) as error:
            log.warning("The webhook did not take the %s event: %s", event, error)
        else:
            Announced(keys=[*sent, key][-MAX_KEYS:]).write(path)
