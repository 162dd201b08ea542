"""What a preset is: one way to fit the teacher, and the matching way to distil it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from labelmill_models.inputs import Features, Labels
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.hooks import Hooks
from labelmill_models.sdm.cognition import Averages, Settings


@dataclass(frozen=True, kw_only=True)
class Run:
    """The estimator's side of one fit."""

    seed: int
    steps: int | None = None  # None for the preset's own budget
    hooks: Hooks | None = None


@dataclass(frozen=True, kw_only=True)
class TeacherFit:
    """What a preset learns. `SDM` documents the shapes."""

    model: Ensemble
    averages: Averages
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
    reliability: np.ndarray  # W, (rows, towers)
    tower_quality: np.ndarray  # q, (towers,)
    vote_weights: np.ndarray
    tower: np.ndarray
    unvoted: str
    balance: float = 0.0


@dataclass(frozen=True, kw_only=True)
class Preset(ABC):
    name: ClassVar[str]

    alpha: float  # the weight of mutual denoising, in Eq. 13
    beta: float  # the weight of the teacher's predictions, in Eq. 14
    cognition: Settings

    @abstractmethod
    def fit_teacher(self, features: Features, labels: Labels, unvoted: str, run: Run) -> TeacherFit: ...

    @abstractmethod
    def fit_student(self, features: Features, labels: Labels, teacher: Teacher, run: Run) -> Ensemble: ...
