"""What a model records of its text encoder."""

import hashlib
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from labelmill_serving.columns import Column
from labelmill_serving.columns.text import Text
from labelmill_serving.errors import DamagedError

TEXT_ENCODER_KEY = "labelmill.text_encoder"  # in the metadata of an ONNX file that takes the vectors
WEIGHTS_FILE = "text_encoder.onnx"
TOKENIZER_FILE = "tokenizer.json"
TEXT_ENCODER_FILES = (WEIGHTS_FILE, TOKENIZER_FILE)

Pooling = Literal["mean", "max", "first", "last", "none"]  # over the tokens; none if the output is pooled already


class TextEncoder(BaseModel):
    """Where an encoder came from, and all that decides a text's vector."""

    model_config = ConfigDict(frozen=True)

    name: str  # on the Hugging Face hub, or a folder as the config gives it
    revision: str | None  # the hub's commit; a folder has none
    weights_sha256: str
    tokenizer_sha256: str
    max_tokens: int
    output: str
    pooling: Pooling
    width: int

    @property
    def identity(self) -> str:
        """The same for two encoders that give the same vectors, wherever they came from."""
        return hashlib.sha256(self.model_dump_json(exclude={"name", "revision"}).encode()).hexdigest()[:32]

    @property
    def checksums(self) -> dict[str, str]:
        return {WEIGHTS_FILE: self.weights_sha256, TOKENIZER_FILE: self.tokenizer_sha256}

    def check_files(self, folder: Path) -> None:
        for name, expected in self.checksums.items():
            path = folder / name
            if not path.is_file():
                raise DamagedError(
                    f"{path} is missing, and the model beside it needs it. Copy the version's whole folder, "
                    "or run its day again to restore it."
                )
            with path.open("rb") as stream:
                if hashlib.file_digest(stream, "sha256").hexdigest() != expected:
                    raise DamagedError(f"{path} has changed since it was stored. Run its day again to restore it.")


def embedding_inputs(columns: list[Column]) -> dict[str, str]:
    """For each text column's ONNX input, the further input that takes its vectors.

    >>> embedding_inputs([Column(name="note", kind="text", input="note")])
    {'note': 'labelmill/embedding/note'}
    """
    return {column.input: f"labelmill/embedding/{column.input}" for column in columns if column.kind == Text.name}
