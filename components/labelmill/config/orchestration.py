"""The keys for running unattended: the schedule, the pods, and whom to tell."""

from typing import Literal, Self

from pydantic import Field, model_validator

from labelmill.config.section import Section


class Notify(Section):
    webhook: str | None = Field(default=None, pattern="^https?://")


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
