"""Decides when the project's copy of its text encoder is made, and when it is made again."""

import logging
import shutil
from pathlib import Path

from filelock import FileLock

from labelmill.config import Config
from labelmill.errors import need_extras
from labelmill.steps.encode.pretrained.sources import UnusableError, copy_files, download, source_checksum
from labelmill.store.text_encoder import PIN_FILE, Pin, pin_folder, read_pin
from labelmill.store.verdict import Verdict
from labelmill_serving import InputError
from labelmill_serving.columns.text import Text
from labelmill_serving.embedding import TextEncoder
from labelmill_serving.errors import DamagedError
from labelmill_serving.repository.files import flush, sha256

log = logging.getLogger(__name__)


def pin_text_encoder(config: Config, verdict: Verdict, setting: str) -> TextEncoder:
    """The encoder that `setting` names. A hub's model is fetched once, and a folder is copied whenever it changes."""
    if Text.name not in verdict.kinds.values():
        raise InputError(
            f"columns.text_encoder is set, and none of the columns is text ({', '.join(list(verdict.kinds)[:30])}). "
            "List the columns to embed under columns.text, or remove the key."
        )
    need_extras("text", needed_by="columns.text_encoder")
    folder = pin_folder(config)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.parent / ".lock"):
        try:
            return _pin(setting, config.folder / Path(setting).expanduser(), folder)
        except UnusableError as error:
            raise InputError(f"columns.text_encoder: {setting!r} {error}") from error


def _pin(setting: str, local: Path, folder: Path) -> TextEncoder:
    pin = read_pin(folder)
    if local.is_dir():
        checksum = source_checksum(local)
        if pin and pin.source == checksum and _is_whole(pin.encoder, folder):
            return pin.encoder
        encoder = _store(local, setting, None, folder, pin)
        Pin(encoder=encoder, source=checksum).write(folder / PIN_FILE)
        return encoder
    if pin and _is_whole(pin.encoder, folder):
        if pin.source:
            log.warning("The text encoder's folder %s is gone, so the project's copy of it is used.", local)
        return pin.encoder
    name, _, revision = setting.partition("@")
    pinned_revision = pin.encoder.revision if pin else None
    snapshot = download(name, pinned_revision or revision or None, local)
    encoder = _store(snapshot, name, snapshot.name, folder, pin)
    Pin(encoder=encoder).write(folder / PIN_FILE)
    return encoder


def _is_whole(encoder: TextEncoder, folder: Path) -> bool:
    try:
        encoder.check_files(folder)
    except DamagedError:
        return False
    return True


def _store(source: Path, name: str, revision: str | None, folder: Path, earlier: Pin | None) -> TextEncoder:
    """Check the encoder in `source`, and copy its files to `folder`."""
    from labelmill.steps.encode.pretrained.inspection import inspect_encoder

    draft = folder.with_name(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        copy_files(source, draft)
        encoder = inspect_encoder(draft, source, name, revision)
        folder.mkdir(exist_ok=True)
        for file, checksum in encoder.checksums.items():
            _put(draft / file, folder / file, is_same=bool(earlier and earlier.encoder.checksums[file] == checksum))
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    log.info("text encoder: %s, %d numbers for a text", f"{name}@{revision}" if revision else name, encoder.width)
    return encoder


def _put(new: Path, path: Path, is_same: bool) -> None:
    """Versions hold hard links to `path`. Mending it in place mends them all, and a new file leaves them alone."""
    if not (is_same and path.exists()):
        new.replace(path)
    elif sha256(path) != sha256(new):
        shutil.copyfile(new, path)
    flush(path)
