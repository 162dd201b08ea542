"""Stores the encoder and the encoded window, which every later step of the day shares."""

import datetime as dt
from pathlib import Path

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.errors import need_extras
from labelmill.store.encoded import ENCODE, ENCODER, Encoded, FittedEncoder, encode_key, encoder_key
from labelmill.store.slots import Output
from labelmill.store.verdict import passed_verdict
from labelmill.store.window import open_window


def encode(config: Config, date: dt.date | str, quiet: bool = False) -> Output[Encoded]:
    """Fit the encoder on the day's window, and encode the window. With `quiet`, finished work is not logged."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    need_extras("train")
    from labelmill.steps.encode.window import encode_window, fit_on_window

    def fit(folder: Path) -> FittedEncoder:
        return fit_on_window(open_window(config, verdict), verdict, config.data.unvoted, folder)

    encoder = ENCODER.produce(config, date, encoder_key(config, verdict), fit, quiet=True)

    def work(folder: Path) -> Encoded:
        return encode_window(open_window(config, verdict), encoder, config.data.class_count, folder)

    return ENCODE.produce(config, date, encode_key(encoder), work, quiet=quiet)
