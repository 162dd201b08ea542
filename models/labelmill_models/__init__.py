"""Estimators that learn from noisy votes: arrays in, Keras models out."""

from labelmill_models.cvl import CVL
from labelmill_models.sdm import SDM
from labelmill_models.student import Student
from labelmill_models.vote import Vote

__all__ = ["CVL", "SDM", "Student", "Vote"]
