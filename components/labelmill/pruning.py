"""Keeps the store from growing without end."""

import datetime as dt
import shutil
from typing import Any

from labelmill.config import Config
from labelmill.gate import EVALUATE
from labelmill.store import Slot, day_folder, stored_days
from labelmill.training import DISTILL, EXPORT, TRAIN
from labelmill.window import LATE_GOLD_DAYS

KEPT_RUNS = 30
KEPT_CANDIDATES, KEPT_DEPLOYMENTS = 30, 50
MODEL_SLOTS: list[Slot[Any]] = [*TRAIN.values(), DISTILL, EXPORT, EVALUATE]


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
    config.repository.prune(KEPT_CANDIDATES, KEPT_DEPLOYMENTS)
