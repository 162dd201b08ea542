"""Keeps the store from growing without end."""

import datetime as dt
import shutil
from typing import Any

from labelmill.config import Config
from labelmill.store.encoded import ENCODE, ENCODER
from labelmill.store.evaluation import EVALUATE
from labelmill.store.slots import Slot, day_folder, stored_days
from labelmill.store.trained import DISTILL, EXPORT, FAILED, TRAIN
from labelmill.store.window import LATE_GOLD_DAYS

KEPT_RUNS = 30
KEPT_ENCODED_WINDOWS = 3
KEPT_CANDIDATES = 30
KEPT_DEPLOYMENTS = 50
MODEL_SLOTS: list[Slot[Any]] = [ENCODER, ENCODE, *TRAIN.values(), *FAILED.values(), DISTILL, EXPORT, EVALUATE]


def prune(config: Config, date: dt.date) -> None:
    """Drop older days' models, and days that no window near `date` can reach."""
    earlier = [day for day in stored_days(config) if day <= date]
    reach = config.data.window_days + KEPT_RUNS + (LATE_GOLD_DAYS if config.data.gold else 0)
    for day in earlier[:-KEPT_RUNS]:
        if (date - day).days > reach:
            shutil.rmtree(day_folder(config, day), ignore_errors=True)
        else:
            for slot in MODEL_SLOTS:
                slot.discard(config, day)
    # An encoded window can take 2 GiB. A day that has not been evaluated may still be training on its own.
    evaluated = [day for day in earlier if EVALUATE.find(config, day)]
    for day in evaluated[:-KEPT_ENCODED_WINDOWS]:
        ENCODE.discard(config, day)
    config.repository.prune(KEPT_CANDIDATES, KEPT_DEPLOYMENTS)
