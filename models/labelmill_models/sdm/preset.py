"""What a preset is: one way to fit the teacher, and the matching way to distil it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from keras import ops

from labelmill_models.dataset import Dataset
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.hooks import Hooks
from labelmill_models.sdm.cognition import Settings, reliability


@dataclass(frozen=True, kw_only=True)
class Run:
    """The estimator's side of one fit."""

    seed: int
    steps: int | None = None  # None for the preset's own budget
    hooks: Hooks = field(default_factory=Hooks)


@dataclass(frozen=True, kw_only=True)
class TeacherFit:
    """What a preset learns. `SDM` documents the shapes."""

    model: Ensemble
    small_loss: np.ndarray
    tower_quality: np.ndarray
    source_quality: np.ndarray
    vote_weights: np.ndarray
    tower: np.ndarray
    family: np.ndarray
    agreement: np.ndarray
    calibrated: bool = False
    ridge: np.ndarray | None = None
    balance: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Teacher:
    """What a student needs of a fitted SDM."""

    model: Ensemble  # the towers' network, and then any correction from gold
    small_loss: np.ndarray  # M, (rows, towers)
    tower_quality: np.ndarray  # q, (towers,)
    vote_weights: np.ndarray
    tower: np.ndarray
    unvoted: str
    balance: float = 0.0

    def reliability(self, rows: np.ndarray) -> np.ndarray:
        """W, of shape (rows, towers)."""
        return ops.convert_to_numpy(reliability(self.small_loss[rows], self.tower_quality))


@dataclass(frozen=True, kw_only=True)
class Preset(ABC):
    name: ClassVar[str]

    alpha: float  # the weight of mutual denoising, in Eq. 13
    beta: float  # the weight of the teacher's predictions, in Eq. 14
    cognition: Settings

    @abstractmethod
    def fit_teacher(self, data: Dataset, unvoted: str, run: Run) -> TeacherFit: ...

    @abstractmethod
    def fit_student(self, data: Dataset, teacher: Teacher, run: Run) -> Ensemble: ...
