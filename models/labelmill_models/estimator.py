"""What the estimators share: scikit-learn's conventions, and saving in Keras's format."""

import io
import json
import zipfile
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from labelmill_models.ensemble import Ensemble
from labelmill_models.inputs import Features, check_features, check_gold, check_votes
from labelmill_models.loop import Checkpoint, Hooks, Progress
from labelmill_models.network import predict

FORMAT = 1
SETTINGS_ENTRY, FITTED_ENTRY = "labelmill.json", "labelmill.npz"


class Estimator(ClassifierMixin, BaseEstimator):
    """After `fit`, `model_` is the Keras model, and the other fields that end in `_` are arrays."""

    model_: Ensemble
    classes_: np.ndarray
    _classes: int | None = 2  # None for any number

    def fit(
        self,
        X: Any,
        votes: Any,
        gold: Any = None,
        *,
        progress: Progress | None = None,
        checkpoint: Checkpoint | None = None,
        strategy: Any = None,
    ) -> Self:
        """Learn from `votes`, a Snorkel label matrix. `gold` holds any true labels, and -1 elsewhere.

        With a `tf.distribute` strategy, its replicas share each batch. Every worker must pass the same data.
        """
        features = check_features(X)
        votes = check_votes(votes, len(features), self._classes)
        gold = check_gold(gold, len(features), self._classes)
        self.classes_ = np.arange(max(2, int(votes.max()) + 1, int(gold.max()) + 1))
        self.model_ = self._fit(features, votes, gold, Hooks(progress, checkpoint, strategy))
        return self

    def _fit(self, features: Features, votes: np.ndarray, gold: np.ndarray, hooks: Hooks) -> Ensemble:
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        logits = predict(self.model_, features) if (features := self._check(X)) else np.empty((0, len(self.classes_)))
        logits = logits.astype(np.float64)
        return expit(np.hstack([-logits, logits])) if logits.shape[1] == 1 else softmax(logits, axis=1)

    def predict(self, X: Any) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)

    @property
    def n_parameters_(self) -> int:
        return sum(int(np.prod(variable.shape)) for variable in self.model_.trainable_variables)

    def save(self, path: str | Path) -> None:
        """Write a `.keras` file. `load` gives the estimator back, and Keras's own loader gives `model_`."""
        check_is_fitted(self, "model_")
        keras.saving.save_model(self.model_, path)
        settings = {name: value for name, value in self.get_params(deep=False).items() if name != "teacher"}
        fitted = {name: value for name, value in vars(self).items() if name.endswith("_") and name != "model_"}
        described = {"format": FORMAT, "class": type(self).__name__, "settings": settings}
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr(SETTINGS_ENTRY, json.dumps(described, default=lambda value: value.item()))
            with archive.open(FITTED_ENTRY, "w", force_zip64=True) as entry:
                np.savez(entry, allow_pickle=False, **fitted)

    @classmethod
    def load(cls, path: str | Path) -> Self:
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
        estimator = cls(**described["settings"])
        for name, value in fitted.items():
            setattr(estimator, name, value if value.ndim else value.item())
        estimator.model_ = keras.saving.load_model(path, compile=False)
        return estimator

    def _check(self, X: Any) -> Features:
        check_is_fitted(self, "model_")
        shape = self.model_.networks[0].shape_
        return check_features(X, (shape.dense, shape.vocabulary))
