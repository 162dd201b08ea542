"""The records of the encode step. `encoder.py` reads and writes the files that they describe."""

import datetime as dt

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.store.fingerprints import fingerprint
from labelmill.store.slots import Output, Slot
from labelmill.store.text_encoder import text_encoder_key
from labelmill.store.verdict import Verdict
from labelmill_serving.columns import Column

ROWS_FORMAT = 2  # rows that were encoded in another are encoded again


class FittedEncoder(BaseModel):
    checksum: str  # of the graph; a model names the encoder that it was trained on by it
    columns: list[Column]
    dense: int
    vocabulary: int


class Encoded(BaseModel):
    encoder: str  # its checksum
    rows: int  # to train on
    sources: list[str]  # the columns of the votes


# The rows have a slot of their own because they are large: pruning drops them long before the encoder.
ENCODER = Slot("encoder", FittedEncoder, "encode")
ENCODE = Slot("encode", Encoded, "encode")


def encoder_key(config: Config, verdict: Verdict) -> str:
    return fingerprint(verdict.data_key, config.data.unvoted, "encoder", *text_encoder_key(config))


def encode_key(encoder: Output[FittedEncoder]) -> str:
    return fingerprint(encoder.fingerprint, encoder.result.checksum, ROWS_FORMAT)


def require_encoding(config: Config, date: dt.date, verdict: Verdict) -> tuple[Output[FittedEncoder], Output[Encoded]]:
    """The encoder that was fitted on the verdict's window, and the rows that it encoded."""
    encoder = ENCODER.require(config, date, encoder_key(config, verdict))
    return encoder, ENCODE.require(config, date, encode_key(encoder))
