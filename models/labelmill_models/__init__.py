"""Estimators that learn from noisy votes: arrays in, Keras models out."""

from labelmill_models.baselines import CVL, Vote
from labelmill_models.sdm import SDM, Student

__all__ = ["CVL", "SDM", "Student", "Vote"]
