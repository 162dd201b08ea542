"""What `fit` returns."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from labelmill.labels.predicting import Predictor
from labelmill.notebook import view
from labelmill.notebook.classes import Classes
from labelmill.tables.frames import Frame
from labelmill_serving import InputError, Repository, Scorer
from labelmill_serving.embedding import TEXT_ENCODER_FILES
from labelmill_serving.repository import CATEGORIES_FILE, MODEL_FILE, Categories
from labelmill_serving.repository.files import write_atomically

VERSION = "notebook"  # in `predict`'s column; a model only gets a number in a repository


class Model:
    """A model that `fit` trained, with what it found out about the rules and the rows.

    Attributes:
        rules: A row for each rule: `name`, `votes_for`, `coverage`, `overlaps`, `conflicts`, `weight`, and on gold
            `gold_votes`, `gold_accuracy`, `gold_low` and `gold_high`. In pandas, `name` is the index.
        labels: A row for each row of the features, in their order: the id, `label`, `confidence`, `score`, the number
            of `votes`, and whether the label is `gold`.
        classes: The classes, in the order of their positions.
        columns: The kind of each column that the model reads, by name.
        notes: What `fit` warned of.

    Example:
        >>> model = fit(comments, rules)  # doctest: +SKIP
        >>> model.rules.loc["link", "coverage"], model.predict(new_comments).shape  # doctest: +SKIP
        (0.12, (250, 3))
    """

    def __init__(
        self,
        *,
        files: dict[str, bytes],
        rules: Any,
        labels: Any,
        classes: Classes,
        id: str | None,
        summary: view.Summary,
    ) -> None:
        self.rules = rules
        self.labels = labels
        self.classes: list[Any] = classes.values.to_pylist()
        self.columns = summary.columns
        self.notes = summary.notes
        self._files = files
        self._classes = classes
        self._id = id
        self._summary = summary

    def predict(self, table: Any) -> Any:
        """Score rows. It needs no TensorFlow.

        Args:
            table: A pandas, Polars or Arrow table with the model's `columns`. Any others are ignored.

        Returns:
            A table of the same library, order and index, with the columns of `labelmill predict`: the id if `table`
            has it, `score` and `version`; with named classes, `label`; and with more than two, `score_<class>`.
        """
        frame = Frame.of(table, "the table")
        scores = self._predictor.score_frame(frame)
        return frame.in_kind(self._classes.restore(scores) if self._classes.names else scores)

    def export(self, path: str | Path) -> Path:
        """Save the model, and return the path of its ONNX file.

        Args:
            path: A name that ends in `.onnx` gets that file, with a text encoder's files beside it. Any other is a
                folder for `labelmill serve --repository`, in which the model is deployed as the next version.
        """
        path = Path(path).expanduser()
        try:
            return self._write_file(path) if path.suffix.lower() == ".onnx" else self._deploy(path)
        except OSError as error:
            raise InputError(
                f"cannot write {path}: {error.strerror or error}. Name a file that ends in .onnx, or a folder."
            ) from error

    def _write_file(self, path: Path) -> Path:
        path.parent.mkdir(parents=True, exist_ok=True)
        companions = {path.with_name(name): self._files[name] for name in TEXT_ENCODER_FILES if name in self._files}
        for file, content in companions.items():
            if file == path or (file.exists() and file.read_bytes() != content):
                raise InputError(f"the text encoder's {file.name} would replace {file}. Export to another folder.")
        for file, content in (companions | {path: self._files[MODEL_FILE]}).items():
            write_atomically(file, content)
        return path

    def _deploy(self, path: Path) -> Path:
        repository = Repository(path)
        with self._unpacked() as folder:
            version = repository.add(folder)
        repository.deploy(version)
        return repository.folder(version) / MODEL_FILE

    @cached_property
    def _predictor(self) -> Predictor:
        with self._unpacked() as folder:
            scorer = Scorer(folder / MODEL_FILE)
            categories = Categories.read(folder / CATEGORIES_FILE)
        return Predictor(scorer=scorer, categories=categories, version=VERSION, id=self._id)

    @contextmanager
    def _unpacked(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix="labelmill-") as scratch:
            for name, content in self._files.items():
                Path(scratch, name).write_bytes(content)
            yield Path(scratch)

    def __getstate__(self) -> dict[str, Any]:
        """ONNX Runtime's session cannot be copied, and is opened again when it is needed."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def __repr__(self) -> str:
        return view.as_text(self._summary)

    def _repr_html_(self) -> str:
        return view.as_html(self._summary)
