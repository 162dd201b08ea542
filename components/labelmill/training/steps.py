"""The three steps' bookkeeping: what each needs, and whether its work is already done."""

import datetime as dt
import logging
from pathlib import Path

from labelmill.config import Config
from labelmill.days import parse_date
from labelmill.store import Output
from labelmill.training.outputs import DISTILL, EXPORT, TRAIN, Exported, Method, Trained, export_key, train_key
from labelmill.training.runtime import start_tensorflow
from labelmill.validate import passed_verdict
from labelmill_serving import InputError

log = logging.getLogger(__name__)


def train(config: Config, date: dt.date | str, method: Method = "sdm") -> Output[Trained]:
    """Train SDM or a baseline. A baseline's failure is stored in its result, and tried again next time."""
    if method not in TRAIN:
        raise InputError(f"there is no method {method!r}. The methods are {', '.join(TRAIN)}.")
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    key = train_key(config, verdict, method)

    def work(folder: Path) -> Trained:
        device = start_tensorflow()
        from labelmill.training.fitting import fit_method

        return fit_method(config, verdict, method, device, folder)

    try:
        return TRAIN[method].produce(config, date, key, work)
    except Exception as error:
        if method == "sdm" or isinstance(error, InputError | OSError):
            raise
        failed = Trained(error=f"{type(error).__name__}: {str(error)[:300]}")
        log.warning("The %s baseline failed, and the day goes on without it. %s", method, failed.error)
        TRAIN[method].discard(config, date)
        return TRAIN[method].produce(config, date, f"failed {key}", lambda _: failed)


def distill(config: Config, date: dt.date | str) -> Output[Trained]:
    """Distil the day's SDM into the student."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    teacher = TRAIN["sdm"].require(config, date, train_key(config, verdict, "sdm"))

    def work(folder: Path) -> Trained:
        device = start_tensorflow()
        from labelmill.training.fitting import fit_student

        return fit_student(config, verdict, teacher, device, folder)

    return DISTILL.produce(config, date, train_key(config, verdict, "student"), work)


def export(config: Config, date: dt.date | str) -> Output[Exported]:
    """Write the student and its encoder as one ONNX file, and check it against Keras."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    student = DISTILL.require(config, date, train_key(config, verdict, "student"))

    def work(folder: Path) -> Exported:
        start_tensorflow()
        from labelmill.training.exporting import export_student

        return export_student(config, verdict, student, folder)

    return EXPORT.produce(config, date, export_key(config, verdict), work)
