"""The keys for running unattended: the schedule, the pods, and whom to tell."""

import re
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from labelmill.config.section import Section
from labelmill_serving.repository.history import AWAITING_APPROVAL

URL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*://\S.*")
EventName = Literal["promoted", "awaiting_approval", "needs_review", "blocked", "stale", "error"]


class Notify(Section):
    """A webhook's URL is a secret, so no message here quotes what came."""

    webhook: str | None = Field(default=None, repr=False)
    events: list[EventName] | None = None  # all of them by default

    @model_validator(mode="before")
    @classmethod
    def _has_keys(cls, fields: Any) -> Any:
        if isinstance(fields, str | list) or (isinstance(fields, dict) and any("://" in str(key) for key in fields)):
            raise ValueError("expected keys and values. Write notify: {webhook: 'URL'}.")
        return fields

    @field_validator("webhook", mode="before")
    @classmethod
    def _is_one_url(cls, url: Any) -> str | None:
        if url is None:
            return None
        if not isinstance(url, str) or not URL.fullmatch(url.strip()):
            raise ValueError("expected one URL, that starts with https:// or with a scheme of Apprise's, as tgram://.")
        return url.strip()

    def wants(self, event: str) -> bool:
        """Whoever follows promotions must hear of one that waits for them."""
        if self.events is None or event in self.events:
            return True
        return event == AWAITING_APPROVAL and "promoted" in self.events


class Airflow(Section):
    schedule: str = "0 0 * * *"
    wait_hours: float = Field(default=20, gt=0)
    timeout_hours: float = Field(default=4, gt=0)
    queue: str | None = None
    pool: str | None = None


class Toleration(Section):
    key: str | None = None
    operator: Literal["Exists", "Equal"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class Kubernetes(Section):
    image: str
    claim: str
    mount_path: str | None = Field(default=None, pattern="^/")
    namespace: str | None = None
    service_account: str | None = None
    secret: str | None = None
    requests: dict[str, str] = {}
    gpus: int = Field(default=1, ge=0)
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []
    workers: int = Field(default=1, ge=1)

    @model_validator(mode="after")
    def _one_gpu_for_each_worker(self) -> Self:
        if self.workers > 1 and self.gpus > 1:
            raise ValueError(
                f"workers is {self.workers} and gpus is {self.gpus}, but each of several workers uses one GPU. "
                f"Set gpus to 1, and workers to {self.workers * self.gpus} for as many GPUs in all."
            )
        return self
