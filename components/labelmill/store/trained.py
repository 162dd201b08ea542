"""What the training steps and export store, and the fingerprints that tie it to a verdict and the settings."""

import datetime as dt

from pydantic import BaseModel, ConfigDict, Field

from labelmill.config import Config
from labelmill.config.methods import BASELINES, METHODS, TEACHER
from labelmill.store.fingerprints import fingerprint
from labelmill.store.slots import Output, Slot
from labelmill.store.text_encoder import text_encoder_key
from labelmill.store.verdict import Verdict

STUDENT = "student"
MODEL = "model.keras"
SCORES = "scores.npz"  # for each metric, the scores of `Window.for_the_gate`


class Source(BaseModel):
    coverage: float
    weight: float


class Learned(BaseModel):
    """What SDM found out about a source."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    vote_weights: tuple[float, ...]  # of a vote for each class; a typical one is 1
    votes: int  # on the training rows
    strength: float  # the weight of the votes that it casts, before near-copies share it
    # How far the other sources and the features agree with it, and the standard error of that.
    support: float = Field(validation_alias="lean", serialization_alias="lean")
    support_error: float = Field(validation_alias="lean_error", serialization_alias="lean_error")


class Trained(BaseModel):
    device: str = ""
    rows: int = 0
    parameters: int = 0
    seconds: float = 0
    sources: dict[str, Source] = {}
    learned: dict[str, Learned] = {}
    error: str | None = None  # only a `Failure` has one
    encoder: str | None = None  # its checksum; release 0.1.0 did not record it

    def fits(self, encoder: str) -> bool:
        """Whether the model was trained on the output of the encoder with this checksum."""
        return self.encoder in (None, encoder)


class Failure(Trained):
    """Why a baseline has no model. It is kept apart from the models, so the next run tries again."""

    error: str


class Exported(BaseModel):
    checked_rows: int
    largest_difference: float  # between Keras and ONNX Runtime
    size: int


TRAIN = {name: Slot(f"train-{name}", Trained, f"train {name}") for name in METHODS}
FAILED = {method.name: Slot(f"failed-{method.name}", Failure, f"train {method.name}") for method in BASELINES}
DISTILL = Slot("distill", Trained, "distill")
EXPORT = Slot("export", Exported, "export")


def train_key(config: Config, verdict: Verdict, method: str) -> str:
    """`method` is a method's name, or `STUDENT`."""
    preset = config.train.preset if method in (TEACHER.name, STUDENT) else None
    classes = [config.data.classes] if config.data.classes else []
    encoder = text_encoder_key(config)
    return fingerprint(verdict.data_key, config.seed, config.data.unvoted, method, preset, *classes, *encoder)


def export_key(config: Config, verdict: Verdict) -> str:
    return fingerprint(train_key(config, verdict, STUDENT), "export")


def require_model(config: Config, date: dt.date, verdict: Verdict, method: str, encoder: str) -> Output[Trained]:
    """A model to build on: one that was trained on this window, with these settings and this encoder."""
    slot = DISTILL if method == STUDENT else TRAIN[method]
    model = slot.require(config, date, train_key(config, verdict, method))
    if not model.result.fits(encoder):
        raise slot.out_of_date(date)
    return model
