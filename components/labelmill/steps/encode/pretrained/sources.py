"""Where a text encoder's files come from: a folder, or a snapshot of a repository on the Hugging Face hub."""

import logging
import shutil
from pathlib import Path

from labelmill.errors import UnreachableError
from labelmill.store.fingerprints import digest
from labelmill_serving.embedding import TOKENIZER_FILE, WEIGHTS_FILE
from labelmill_serving.repository.files import sha256

log = logging.getLogger(__name__)
ONNX_FILES = ("onnx/model.onnx", "model.onnx")  # unquantised, where Optimum and Sentence Transformers write it
POOLING_FILE = "1_Pooling/config.json"
# A large model keeps its weights beside the ONNX file, as model.onnx_data or model.onnx.data.
PATTERNS = [*(f"{name}*" for name in ONNX_FILES), TOKENIZER_FILE, POOLING_FILE]
LARGEST_BYTES = 2_000_000_000  # about what one ONNX file can hold
EXAMPLE = "Xenova/all-MiniLM-L6-v2"


class UnusableError(Exception):
    """Why the encoder cannot be used, as the rest of a sentence that starts with its name."""


def download(name: str, revision: str | None, local: Path) -> Path:
    """A folder in the hub client's cache, named after the commit. `local` is where a folder was looked for."""
    from huggingface_hub import errors, snapshot_download, utils

    try:
        utils.validate_repo_id(name)
    except errors.HFValidationError:
        raise UnusableError(
            f"is not a folder (looked for {local}), nor a name on the Hugging Face hub, such as {EXAMPLE}. "
            "Name the folder that holds model.onnx and tokenizer.json."
        ) from None
    log.info("text encoder: fetching %s from the Hugging Face hub", name)
    try:
        return Path(snapshot_download(name, revision=revision, allow_patterns=PATTERNS))
    except errors.RevisionNotFoundError as error:
        raise UnusableError(
            f"is on the Hugging Face hub, but has no revision {revision!r}. Put a commit, tag or branch after the @."
        ) from error
    except (errors.EntryNotFoundError, utils.httpx.HTTPError, errors.OfflineModeIsEnabled) as error:
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__ else error
        if isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code in (401, 403, 404):
            raise UnusableError(
                f"is not a folder (looked for {local}), and the Hugging Face hub has no such model that you may read "
                f"(status {cause.response.status_code}). Check the name. For a private or gated model, set HF_TOKEN."
            ) from error
        reason = "HF_HUB_OFFLINE is set" if isinstance(cause, errors.OfflineModeIsEnabled) else first_line(cause)
        raise UnreachableError(
            f"columns.text_encoder: {name!r} is not a folder (looked for {local}), and the Hugging Face hub cannot be "
            f"reached ({reason}). Run this once with a network, or copy the model to a folder and name that."
        ) from error


def source_checksum(source: Path) -> str:
    """Stands for all the files of a folder that decide a text's vector."""
    files = [file for pattern in PATTERNS for file in sorted(source.glob(pattern)) if file.is_file()]
    return digest({file.relative_to(source).as_posix(): sha256(file) for file in files})


def copy_files(source: Path, folder: Path) -> None:
    """Copy the tokenizer, and the model as one file."""
    model = next((source / name for name in ONNX_FILES if (source / name).is_file()), None)
    if model is None:
        raise UnusableError(
            f"has no ONNX file: expected {' or '.join(ONNX_FILES)}. Name a model that has one, such as {EXAMPLE}, "
            "or export this one to a folder with `optimum-cli export onnx`."
        )
    if not (source / TOKENIZER_FILE).is_file():
        raise UnusableError(
            f"has no {TOKENIZER_FILE}. Name a model that has one, such as {EXAMPLE}, "
            "or save this one's tokenizer in its folder with `save_pretrained`."
        )
    parts = [file for file in model.parent.glob(f"{model.name}*") if file.is_file()]
    if (size := sum(part.stat().st_size for part in parts)) > LARGEST_BYTES:
        raise UnusableError(f"takes {size / 1e9:.1f} GB, and the limit is 2. Name a smaller model, such as {EXAMPLE}.")
    shutil.copyfile(source / TOKENIZER_FILE, folder / TOKENIZER_FILE)
    for part in parts:
        shutil.copyfile(part, folder / part.name)
    weights = (folder / model.name).rename(folder / WEIGHTS_FILE)
    if len(parts) > 1:
        _inline_weights(weights)


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def _inline_weights(path: Path) -> None:
    import onnx

    try:
        model = onnx.load(path)
    except Exception as error:  # protobuf's errors and ONNX's share no narrower base class
        raise UnusableError(f"has an ONNX file that does not load ({first_line(error)}). Export it again.") from error
    onnx.save(model, path)
