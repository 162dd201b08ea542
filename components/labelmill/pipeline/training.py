"""The steps that read the encoded window. Each may be asked for straight after validation, so it encodes first."""

import datetime as dt
from contextlib import AbstractContextManager

from labelmill.config import Config
from labelmill.config.methods import TEACHER, find_method
from labelmill.integrations.cluster import workers
from labelmill.steps.encode.step import encode
from labelmill.steps.export import step as export_step
from labelmill.steps.train import step as train_step
from labelmill.store.day import INGEST
from labelmill.store.encoded import ENCODE
from labelmill.store.slots import Output, trusting
from labelmill.store.trained import Exported, Failure, Trained


def train(config: Config, date: dt.date | str, method: str = TEACHER.name) -> Output[Trained] | Output[Failure]:
    """Train SDM or a baseline. A baseline's failure is returned as a result, and tried again next time."""
    find_method(method)
    with _checked_by_the_first_worker():
        encode(config, date, quiet=True)
        return train_step.train(config, date, method)


def distill(config: Config, date: dt.date | str) -> Output[Trained]:
    """Distil the day's SDM into the student."""
    with _checked_by_the_first_worker():
        encode(config, date, quiet=True)
        return train_step.distill(config, date)


def export(config: Config, date: dt.date | str) -> Output[Exported]:
    """Write the student and its encoder as one ONNX file, and check it against Keras."""
    encode(config, date, quiet=True)
    return export_step.export(config, date)


def _checked_by_the_first_worker() -> AbstractContextManager[None]:
    """A checksum reads every row, which would cost each of the other workers more than its own shard does."""
    return trusting(INGEST.name, ENCODE.name) if workers().place else trusting()
