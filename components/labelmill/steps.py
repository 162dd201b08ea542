"""The steps by name, for whatever runs them one at a time: the command line, Airflow or Kubeflow."""

import datetime as dt
from collections.abc import Callable
from typing import NamedTuple

from pydantic import BaseModel

from labelmill import pipeline
from labelmill.config import Config
from labelmill.gate import evaluate
from labelmill.ingest import ingest
from labelmill.training import distill, export, train
from labelmill.validate import VALIDATE


class Step(NamedTuple):
    run: Callable[[Config, dt.date], BaseModel]  # returns an `Outcome` if the day ends with it
    summary: str
    trains: bool = False  # it gains from a GPU


STEPS = {
    "ingest": Step(
        lambda config, date: ingest(config, date).result, "Read the day's features, votes and gold into the store."
    ),
    "validate": Step(
        lambda config, date: pipeline.check(config, date) or VALIDATE.require(config, date).result,
        "Check the day's columns and votes. A broken schema or inverted votes block the day.",
    ),
    "train_sdm": Step(lambda config, date: train(config, date, "sdm").result, "Train the SDM teacher.", True),
    "train_cvl": Step(lambda config, date: train(config, date, "cvl").result, "Train the CVL baseline.", True),
    "train_vote": Step(lambda config, date: train(config, date, "vote").result, "Train the plain-vote baseline.", True),
    "distill": Step(lambda config, date: distill(config, date).result, "Distil SDM into the student.", True),
    "export": Step(
        lambda config, date: export(config, date).result, "Export the student to ONNX, and check it against Keras."
    ),
    "evaluate": Step(
        lambda config, date: evaluate(config, date).result, "Measure every model's AUC on the rows set aside."
    ),
    "promote": Step(pipeline.conclude, "Promote the candidate if it passes the gate, or keep the deployed model."),
}
