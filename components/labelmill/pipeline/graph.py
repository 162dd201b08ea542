"""The one graph of steps. `run`, the commands, Airflow and Kubeflow are all built from it."""

import datetime as dt
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.config.methods import BASELINES, TEACHER, Method
from labelmill.pipeline.ending import check, conclude
from labelmill.pipeline.training import distill, export, train
from labelmill.steps.encode.step import encode
from labelmill.steps.gate.evaluation import evaluate
from labelmill.steps.ingest.step import ingest
from labelmill.store.slots import Output

Action = Callable[[Config, dt.date], BaseModel]  # it returns an `Outcome` if the day ends with it


@dataclass(frozen=True, kw_only=True)
class Step:
    command: str  # the `labelmill` command that runs it
    argument: str | None = None  # tells apart steps that share a command
    run: Action
    summary: str
    after: tuple[str, ...] = ()  # the names of the steps that it waits for
    uses_gpu: bool = False
    may_end_day: bool = False
    baseline: bool = False  # it runs only if the config lists it, and the day goes on if it fails
    dry_run: Action | None = None  # stands in for `run` when nothing may be deployed

    @property
    def arguments(self) -> list[str]:
        return [self.command, self.argument] if self.argument else [self.command]

    @property
    def name(self) -> str:
        return "_".join(self.arguments)


def _result_of(step: Callable[[Config, dt.date], Output[Any]]) -> Action:
    return lambda config, date: step(config, date).result


def _training(method: Method) -> Step:
    return Step(
        command="train",
        argument=method.name,
        run=_result_of(functools.partial(train, method=method.name)),
        summary=f"Train {method.title}.",
        after=("encode",),
        uses_gpu=True,
        baseline=method in BASELINES,
    )


_TEACHER = _training(TEACHER)
_BASELINES = [_training(method) for method in BASELINES]
_IN_ORDER = [
    Step(command="ingest", run=_result_of(ingest), summary="Read the day's features, votes and gold into the store."),
    Step(
        command="validate",
        run=check,
        summary="Check the day's columns and votes. A broken schema or inverted votes block the day.",
        after=("ingest",),
        may_end_day=True,
    ),
    Step(
        command="encode",
        run=_result_of(encode),
        summary="Fit the encoder on the window, and encode its rows.",
        after=("validate",),
    ),
    _TEACHER,
    Step(
        command="distill",
        run=_result_of(distill),
        summary="Distil SDM into the student.",
        after=(_TEACHER.name,),
        uses_gpu=True,
    ),
    *_BASELINES,  # `run` may start them early. They end before export, which sets the whole process's precision.
    Step(
        command="export",
        run=_result_of(export),
        summary="Export the student to ONNX, and check it against Keras.",
        after=("distill",),
    ),
    Step(
        command="evaluate",
        run=_result_of(evaluate),
        summary="Measure every model's AUC on the rows set aside.",
        after=("export", *(step.name for step in _BASELINES)),
    ),
    Step(
        command="promote",
        run=conclude,
        dry_run=functools.partial(conclude, promote=False),
        summary="Promote the candidate if it passes the gate, or keep the deployed model.",
        after=("evaluate",),
        may_end_day=True,
    ),
]
STEPS = {step.name: step for step in _IN_ORDER}


def plan(config: Config) -> list[Step]:
    """The steps that a project runs, each after those that it waits for."""
    steps = [step for step in STEPS.values() if not step.baseline or step.argument in config.train.baselines]
    names = {step.name for step in steps}
    return [replace(step, after=tuple(name for name in step.after if name in names)) for step in steps]
