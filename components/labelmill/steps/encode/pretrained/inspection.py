"""Works out how a model gives a text's vector, and refuses one that is no sentence encoder."""

import json
from pathlib import Path

import numpy as np
import onnxruntime as ort
from tokenizers import CompiledTokenizer

from labelmill.steps.encode.pretrained.sources import EXAMPLE, POOLING_FILE, UnusableError, first_line
from labelmill_serving.embedding import TOKENIZER_FILE, WEIGHTS_FILE, TextEncoder
from labelmill_serving.embedding.embedder import INPUTS, INTEGERS, Embedder, open_tokenizer, token_feeds
from labelmill_serving.embedding.text_encoder import Pooling
from labelmill_serving.repository.files import sha256
from labelmill_serving.scorer import TOLERANCE
from labelmill_serving.sessions import open_session

MAX_TOKENS = 128
POOLED_OUTPUT = "sentence_embedding"
# Sentence Transformers' names. Its older files set `pooling_mode_<name>` to true, and its newer ones `pooling_mode`.
POOLING_MODES: dict[str, Pooling] = {
    "mean": "mean",
    "mean_tokens": "mean",
    "mean_sqrt_len_tokens": "mean",  # the same, at unit length
    "max": "max",
    "max_tokens": "max",
    "cls": "first",
    "cls_token": "first",
    "lasttoken": "last",
}
ADVICE = f"Name a model that was exported for feature extraction, such as {EXAMPLE}."


def inspect_encoder(folder: Path, source: Path, name: str, revision: str | None) -> TextEncoder:
    """Describe the encoder whose files were copied from `source` to `folder`, by running it."""
    tokenizer, session = _open(folder)
    _check_inputs(session)
    # The longest texts that it will be given, from the tokenizer's first token to its last.
    last_token = max(tokenizer.get_vocab().values(), default=0)
    ids = np.linspace(0, last_token, 3 * MAX_TOKENS).round().astype(np.int64).reshape(3, MAX_TOKENS)
    try:
        results = session.run(None, token_feeds(session, ids))
        session.run(None, token_feeds(session, ids[:1, :3]))
    except Exception as error:  # ONNX Runtime's errors share no narrower base class
        raise UnusableError(
            f"does not run on its tokenizer's tokens, in batches of any size and up to {MAX_TOKENS} for a text "
            f"({first_line(error)}). Check that the two files belong together, and that the model's axes are dynamic."
        ) from error
    outputs = {output.name: np.asarray(result) for output, result in zip(session.get_outputs(), results, strict=True)}
    output = _choose_output(outputs, ids.shape)
    encoder = TextEncoder(
        name=name,
        revision=revision,
        weights_sha256=sha256(folder / WEIGHTS_FILE),
        tokenizer_sha256=sha256(folder / TOKENIZER_FILE),
        max_tokens=MAX_TOKENS,
        output=output,
        pooling="none" if outputs[output].ndim == 2 else _pooling(source / POOLING_FILE),
        width=outputs[output].shape[-1],
    )
    _check_vectors(Embedder(encoder, tokenizer, session), ids)
    return encoder


def _open(folder: Path) -> tuple[CompiledTokenizer, ort.InferenceSession]:
    try:
        tokenizer = open_tokenizer(folder / TOKENIZER_FILE, MAX_TOKENS)
    except (ValueError, OSError) as error:
        raise UnusableError(f"has a {TOKENIZER_FILE} that does not load ({first_line(error)}). Replace it.") from error
    try:
        return tokenizer, open_session((folder / WEIGHTS_FILE).read_bytes())
    except Exception as error:
        raise UnusableError(
            f"has an ONNX file that does not load ({first_line(error)}). "
            "Export it again, or if it is a Git LFS pointer run `git lfs pull`."
        ) from error


def _check_inputs(session: ort.InferenceSession) -> None:
    types = {wanted.name: wanted.type for wanted in session.get_inputs()}
    if "input_ids" not in types or set(types) - set(INPUTS) or set(types.values()) - set(INTEGERS):
        raise UnusableError(
            f"is not a sentence encoder: it takes {', '.join(list(types)[:6])}, "
            f"where one takes whole numbers as {', '.join(INPUTS)}, or as some of them. {ADVICE}"
        )


def _choose_output(outputs: dict[str, np.ndarray], shape: tuple[int, ...]) -> str:
    """The model's own sentence vector, or else its tokens' vectors, or else any other vector for each text.

    A head's logits are no features, and BERT's `pooler_output` was trained for another task.
    """
    usable = {
        name: values.shape[:-1]
        for name, values in outputs.items()
        if values.dtype.kind == "f" and values.ndim > 1 and values.shape[-1] > 1
        if "logits" not in name and name != "pooler_output"
    }
    for_tokens = [name for name in usable if usable[name] == shape]
    for_texts = [name for name in usable if usable[name] == shape[:1]]
    if POOLED_OUTPUT in for_texts:
        return POOLED_OUTPUT
    if not for_tokens + for_texts:
        raise UnusableError(
            f"is not a sentence encoder: it gives {', '.join(list(outputs)[:6])}, "
            f"where one gives a vector for each token or each text. {ADVICE}"
        )
    return (for_tokens + for_texts)[0]


def _pooling(path: Path) -> Pooling:
    if not path.is_file():
        return "mean"
    try:
        settings = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise UnusableError(f"has a {POOLING_FILE} that does not load ({first_line(error)}). Replace it.") from error
    prefix = "pooling_mode_"
    modes = [key.removeprefix(prefix) for key, is_on in settings.items() if key.startswith(prefix) and is_on]
    modes = np.atleast_1d(settings.get("pooling_mode", modes)).tolist()
    if len(modes) != 1 or modes[0] not in POOLING_MODES:
        raise UnusableError(
            f"pools its tokens by {modes}, and labelmill by one of mean, max, cls and lasttoken. "
            f"Export it with its pooling, as the output {POOLED_OUTPUT}."
        )
    return POOLING_MODES[modes[0]]


def _check_vectors(embedder: Embedder, ids: np.ndarray) -> None:
    together = embedder.embed_tokens(ids)
    if not np.isfinite(together).all() or np.ptp(together, axis=0).max() == 0:
        raise UnusableError(f"is not a sentence encoder: its vectors are NaN, or the same for every text. {ADVICE}")
    alone = np.concatenate([embedder.embed_tokens(row[None]) for row in ids])
    if (difference := np.abs(together - alone).max()) > TOLERANCE:
        raise UnusableError(
            f"gives a text another vector in a batch than alone (by {difference:.0e}), as quantised models do, "
            "so a row would not have one score. Use the unquantised file."
        )
