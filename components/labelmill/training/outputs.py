"""What the training steps store, and the fingerprints that tie it to a verdict and the settings."""

from typing import Literal

from pydantic import BaseModel

from labelmill.config import Config
from labelmill.store import Slot, fingerprint
from labelmill.validate import Verdict

Method = Literal["sdm", "cvl", "vote"]
MODEL = "model.keras"
SCORES = "scores.npz"  # for each metric, the scores of `Window.for_the_gate`


class Source(BaseModel):
    coverage: float
    weight: float


class Learned(BaseModel):
    """What SDM found out about a source."""

    vote_weights: tuple[float, float]  # of a negative and of a positive vote; a typical one is 1
    votes: int  # on the training rows
    strength: float  # the weight of the votes that it casts, before near-copies share it
    lean: float  # how far the other sources and the features bear it out
    lean_error: float


class Trained(BaseModel):
    device: str = ""
    rows: int = 0
    parameters: int = 0
    seconds: float = 0
    sources: dict[str, Source] = {}
    learned: dict[str, Learned] = {}
    error: str | None = None  # why a baseline failed


class Exported(BaseModel):
    checked_rows: int
    largest_difference: float  # between Keras and ONNX Runtime
    size: int


TRAIN = {method: Slot(f"train-{method}", Trained, f"train {method}") for method in ("sdm", "cvl", "vote")}
DISTILL = Slot("distill", Trained, "distill")
EXPORT = Slot("export", Exported, "export")


def train_key(config: Config, verdict: Verdict, method: str) -> str:
    preset = config.train.preset if method in ("sdm", "student") else None
    return fingerprint(verdict.data_key, config.seed, config.data.unvoted, method, preset)


def export_key(config: Config, verdict: Verdict) -> str:
    return fingerprint(train_key(config, verdict, "student"), "export")
