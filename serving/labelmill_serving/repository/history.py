"""The record of what was deployed and why. Writing it is the moment of deployment."""

import datetime as dt
from typing import Literal

from pydantic import BaseModel, Field

from labelmill_serving.repository.files import Document

Metric = Literal["gold_auc", "proxy_auc"]
Action = Literal["promoted", "kept", "blocked", "rollback", "deploy", "resume"]


def now() -> dt.datetime:
    return dt.datetime.now(dt.UTC).replace(microsecond=0)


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


class History(Document):
    deployments: list[str] = []  # the last is deployed; a rollback steps back along the list
    held: bool = False
    events: list[Event] = []

    @property
    def deployed(self) -> str | None:
        return self.deployments[-1] if self.deployments else None

    def ever_deployed(self) -> set[str]:
        return {event.deployed_version for event in self.events if event.deployed_version}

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
