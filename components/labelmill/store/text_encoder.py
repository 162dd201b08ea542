"""The project's copy of its text encoder. Once the encode step has made it, no run needs the hub."""

from pathlib import Path

from labelmill.config import Config
from labelmill.store.fingerprints import digest
from labelmill_serving.embedding import TextEncoder
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository.files import Document

PIN_FILE = "pin.json"


class Pin(Document):
    """What one value of `columns.text_encoder` stands for in this project."""

    encoder: TextEncoder
    source: str | None = None  # a checksum of the folder that it was copied from


def pin_folder(config: Config) -> Path:
    """Holds the pin, and the encoder's files."""
    return config.store_path / "encoders" / config.name / digest(config.columns.text_encoder)[:12]


def read_pin(folder: Path) -> Pin | None:
    try:
        return Pin.read(folder / PIN_FILE)
    except FileNotFoundError:
        return None
    except DamagedError as error:
        raise DamagedError(f"{error} Or delete it, to take the text encoder as it is today.") from error


def text_encoder_key(config: Config) -> list[TextEncoder | str]:
    """The encoder's part of a fingerprint. A project that has none adds nothing."""
    if config.columns.text_encoder is None:
        return []
    pin = read_pin(pin_folder(config))
    return [pin.encoder if pin else config.columns.text_encoder]
