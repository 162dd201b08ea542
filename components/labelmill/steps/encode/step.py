"""Stores the encoder and the encoded window, which every later step of the day shares."""

import datetime as dt
from pathlib import Path

from labelmill.config import Config
from labelmill.config.dates import parse_date
from labelmill.errors import need_extras
from labelmill.steps.encode.pretrained.pinning import pin_text_encoder
from labelmill.store.encoded import ENCODE, ENCODER, Encoded, FittedEncoder, encode_key, encoder_key
from labelmill.store.slots import Output
from labelmill.store.text_encoder import pin_folder
from labelmill.store.verdict import passed_verdict
from labelmill.store.window import open_window
from labelmill_serving.embedding import VectorCache


def encode(config: Config, date: dt.date | str, quiet: bool = False) -> Output[Encoded]:
    """Fit the encoder on the day's window, and encode the window. With `quiet`, finished work is not logged."""
    date = parse_date(date)
    verdict = passed_verdict(config, date).result
    need_extras("train")
    from labelmill.steps.encode.window import encode_window, fit_on_window
    from labelmill.store.encoder import Pretrained

    pretrained = None
    if config.columns.text_encoder:
        pretrained = Pretrained(pin_text_encoder(config, verdict, config.columns.text_encoder), pin_folder(config))

    def fit(folder: Path) -> FittedEncoder:
        return fit_on_window(open_window(config, verdict), verdict, config.data.unvoted, pretrained, folder)

    encoder = ENCODER.produce(config, date, encoder_key(config, verdict), fit, quiet=True)

    def work(folder: Path) -> Encoded:
        cache = config.embeddings_path
        encoded = encode_window(open_window(config, verdict), encoder, config.data.class_count, cache, folder)
        VectorCache(cache).end_day(date.isoformat())
        return encoded

    return ENCODE.produce(config, date, encode_key(encoder), work, quiet=quiet)
