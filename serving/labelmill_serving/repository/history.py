"""The record of what was deployed and why. Writing it is the moment of deployment."""

import datetime as dt
import getpass
import os
from typing import Literal

from pydantic import BaseModel, Field

from labelmill_serving.repository.files import Document
from labelmill_serving.threshold import Threshold

Metric = Literal["gold_auc", "proxy_auc"]
Action = Literal["promoted", "kept", "blocked", "rollback", "deploy", "resume"]
AWAITING_APPROVAL = "awaiting_approval"


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(microsecond=0)


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return f"uid {os.getuid()}"


class Event(BaseModel):
    """A day's decision, or an operator's command."""

    at: dt.datetime = Field(default_factory=now)
    action: Action
    reason_code: str
    reason: str
    date: dt.date | None = None
    version: str | None = None  # the candidate, or the version that a command named
    deployed_version: str | None = None  # once this event had happened
    compared_with: str | None = None
    metric: Metric | None = None
    auc: dict[str, float | None] = {}
    on_votes: bool = False  # the gold was too old to tell, so the votes decided
    key: str | None = None  # a fingerprint of what was decided on, so that a rerun adds nothing
    by: str | None = None  # who gave the command
    comment: str | None = None  # and why, in their words

    @classmethod
    def of_command(
        cls, action: Action, done: str, version: str | None, by: str | None, comment: str | None, then: str = ""
    ) -> "Event":
        """
        >>> Event.of_command("deploy", "Version 4 was deployed", "4", "ci", "ticket 12").reason
        'Version 4 was deployed by ci (ticket 12).'
        """
        by = by or current_user()
        why = f" ({comment})" if comment else ""
        reason = f"{done} by {by}{why}. {then}".strip()
        return cls(action=action, reason_code=action, reason=reason, version=version, by=by, comment=comment or None)


class History(Document):
    deployments: list[str] = []  # the last is deployed; a rollback steps back along the list
    held: bool = False
    events: list[Event] = []
    thresholds: dict[str, Threshold] = {}  # by version; here, so that one write swaps a model and its threshold

    @property
    def deployed(self) -> str | None:
        return self.deployments[-1] if self.deployments else None

    def ever_deployed(self) -> set[str]:
        return {event.deployed_version for event in self.events if event.deployed_version}

    def servable(self) -> set[str]:
        """The versions that a request may name: those that were ever deployed, or passed the gate and had to wait."""
        return self.ever_deployed() | {str(event.version) for event in self._approvals_asked()}

    @property
    def awaiting(self) -> str | None:
        """The newest candidate that waits for approval, unless it or a later version has been deployed since."""
        asked = self._approvals_asked()
        if not asked:
            return None
        newest = str(max(reversed(asked), key=lambda event: event.date or dt.date.min).version)
        since = self.events[self.events.index(next(event for event in asked if event.version == newest)) :]
        deployed_since = [event.version for event in since if event.action in ("promoted", "deploy")]
        return None if any(int(str(version)) >= int(newest) for version in deployed_since) else newest

    def _approvals_asked(self) -> list[Event]:
        return [event for event in self.events if event.reason_code == AWAITING_APPROVAL]

    def metric(self, version: str) -> Metric | None:
        """What the gate measured when it promoted this version, or else when it last judged it."""
        events = [event for event in self.events if event.version == version and event.metric]
        events.sort(key=lambda event: event.action == "promoted")
        return events[-1].metric if events else None

    def promoted_on_votes_over(self, version: str) -> str | None:
        """The version that this one replaced, if only the votes ever spoke for that: no gold, and no operator."""
        for event in reversed(self.events):
            if event.version == version and event.action in ("promoted", "deploy", "rollback"):
                unchecked = event.action == "promoted" and (event.metric == "proxy_auc" or event.on_votes)
                return event.compared_with if unchecked else None
        return None

    def standing_decision(self, date: dt.date, key: str) -> Event | None:
        """The day's latest decision, if it was about `key` and no operator has stepped in since."""
        for event in reversed(self.events):
            if event.date is None:
                return None
            if event.date == date:
                return event if event.key == key else None
        return None

    def add(self, event: Event) -> Event:
        event = event.model_copy(update={"deployed_version": self.deployed})
        self.events.append(event)
        return event
