"""What the estimators share: scikit-learn's conventions, and saving in Keras's format."""

import io
import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from labelmill_models.classes import probabilities, to_classes
from labelmill_models.dataset import Arrays, Dataset
from labelmill_models.inputs import Features, check_features, check_labels
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.hooks import Checkpoint, Hooks, Progress
from labelmill_models.nn.network import predict

FORMAT = 2  # 1 had two classes, and no `view_dropout` in a network's shape
SETTINGS_ENTRY = "labelmill.json"
FITTED_ENTRY = "labelmill.npz"


class Estimator(ClassifierMixin, BaseEstimator):
    """After `fit`, `model_` is the Keras model, and the other fields that end in `_` are arrays."""

    model_: Ensemble
    classes_: np.ndarray

    def fit(
        self,
        X: Any,
        votes: Any,
        gold: Any = None,
        *,
        classes: int | None = None,
        soft: Mapping[int, Any] | None = None,
        progress: Progress | None = None,
        checkpoint: Checkpoint | None = None,
        strategy: Any = None,
    ) -> Self:
        """Learn from noisy votes, and return the estimator.

        Args:
            X: (rows, features). A dense array, a sparse matrix such as TF-IDF, or `Features` for both at once.
            votes: (rows, sources). A Snorkel label matrix: a class, or -1 for no vote.
            gold: (rows,). Any true labels, and -1 elsewhere.
            classes: How many there are. By default, one more than the highest in `votes` and `gold`.
            soft: For each column of `votes` whose source is unsure, its probability of positive, of shape (rows,).
                Such a vote counts for both classes, in proportion. CVL and the paper preset take it whole.
            progress: Called after each round with the rounds done, the rounds in all and the mean loss.
            checkpoint: Is offered the state after each round. If it holds one already, the fit goes on from there.
            strategy: A `tf.distribute` strategy. One machine's devices share each batch. Several workers must
                pass the same data, and each trains on its own part of it.

        Example:
            >>> model.fit(X, votes, gold, progress=print)  # doctest: +SKIP
        """
        features = check_features(X)
        labels = check_labels(votes, gold, len(features), soft, classes)
        return self.fit_dataset(Arrays(features, labels), progress=progress, checkpoint=checkpoint, strategy=strategy)

    def fit_dataset(
        self,
        data: Dataset,
        *,
        progress: Progress | None = None,
        checkpoint: Checkpoint | None = None,
        strategy: Any = None,
    ) -> Self:
        """`fit`, on rows that need not fit in memory.

        Args:
            data: It is read a block of rows at a time, and is not checked.

        Example:
            >>> model.fit_dataset(rows_on_disk, progress=print)  # doctest: +SKIP
        """
        self.classes_ = np.arange(data.classes)
        self.model_ = self._fit(data, Hooks(progress=progress, checkpoint=checkpoint, strategy=strategy))
        return self

    def _fit(self, data: Dataset, hooks: Hooks) -> Ensemble:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's score, of shape (rows, classes). A row sums to 1.

        Args:
            X: (rows, features), of the kind and width that `fit` was given.

        Example:
            >>> positive = model.predict_proba(X)[:, 1]  # doctest: +SKIP
        """
        features = self._check_features(X)
        if not len(features):
            return np.empty((0, len(self.classes_)))
        logits = predict(self.model_, features).astype(np.float64)
        return to_classes(probabilities(logits))

    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest class, of shape (rows,).

        Args:
            X: (rows, features), of the kind and width that `fit` was given.

        Example:
            >>> accuracy = (model.predict(X) == truth).mean()  # doctest: +SKIP
        """
        return self.predict_proba(X).argmax(axis=1)

    @property
    def n_parameters_(self) -> int:
        """The number of trainable values in `model_`."""
        return sum(int(np.prod(variable.shape)) for variable in self.model_.trainable_variables)

    def save(self, path: str | Path) -> None:
        """Write the fitted estimator. `load` gives it back, and Keras's own loader gives `model_`.

        Args:
            path: A file name that ends in `.keras`.

        Example:
            >>> student.save("student.keras")  # doctest: +SKIP
        """
        check_is_fitted(self, "model_")
        keras.saving.save_model(self.model_, path)
        described = {"format": FORMAT, "class": type(self).__name__, "settings": self._settings()}
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_") and name != "model_"}
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(SETTINGS_ENTRY, json.dumps(described, default=lambda value: value.item()))
            with archive.open(FITTED_ENTRY, "w", force_zip64=True) as entry:
                np.savez(entry, allow_pickle=False, **fitted)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a fitted estimator.

        Args:
            path: A file written by this class's `save`, in this release or an earlier one.

        Example:
            >>> student = Student.load("student.keras")  # doctest: +SKIP
        """
        try:
            with zipfile.ZipFile(path) as archive:
                described = json.loads(archive.read(SETTINGS_ENTRY))
                fitted = np.load(io.BytesIO(archive.read(FITTED_ENTRY)))
        except (zipfile.BadZipFile, KeyError) as error:
            raise ValueError(f"{path} was not written by {cls.__name__}.save: {error}") from None
        if described["format"] > FORMAT:
            raise ValueError(f"{path} has format {described['format']}, and this release reads {FORMAT}. Upgrade.")
        if described["class"] != cls.__name__:
            raise ValueError(f"{path} holds a {described['class']}. Open it with {described['class']}.load.")
        estimator = cls._from_settings(described["settings"])
        for name, value in fitted.items():
            setattr(estimator, name, value if value.ndim else value.item())
        estimator.model_ = keras.saving.load_model(path, compile=False)
        return estimator

    def _settings(self) -> dict[str, Any]:
        """The constructor's arguments, for JSON. None is always a default, and is left out."""
        return {name: value for name, value in self.get_params(deep=False).items() if value is not None}

    @classmethod
    def _from_settings(cls, settings: dict[str, Any]) -> Self:
        return cls(**settings)

    def _check_features(self, X: Any) -> Features:
        check_is_fitted(self, "model_")
        shape = self.model_.networks[0].shape_
        return check_features(X, (shape.dense, shape.vocabulary))
