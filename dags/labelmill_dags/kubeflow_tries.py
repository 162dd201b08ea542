"""Counts a step's tries on the volume, since Kubeflow does not tell a pod which one it is.

A pod that is killed for its memory can catch nothing, so a step has one more try, in which it only gives up. Kubeflow's
own means would not do. `ignore_upstream_failure` turns a task into an exit hook, which no other task can wait for, and
some backends refuse an exit handler's status, or report its success as the run's.
"""

import uuid
from pathlib import Path

from pydantic import Field

from labelmill import Config
from labelmill_dags import wiring
from labelmill_serving.repository.files import Document

KILLED = "its pod was killed, as for want of memory. See its log in Kubeflow."


class Tries(Document):
    """Of one step in one run. The file is removed when the step succeeds or gives up."""

    series: str = Field(default_factory=lambda: uuid.uuid4().hex)  # a run that is retried by hand starts another
    started: int = 0
    reason_code: str = "step_failed"  # of the last one
    reason: str = KILLED

    @property
    def are_used_up(self) -> bool:
        return self.started > wiring.RETRIES


def tries_path(config: Config, run_id: str, step: str) -> Path:
    return config.store_path / "kubeflow" / f"{run_id}.{step}.json"


def read_tries(path: Path) -> Tries:
    path.parent.mkdir(parents=True, exist_ok=True)
    return Tries.read(path) if path.exists() else Tries()
