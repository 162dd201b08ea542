"""The methods that SDM is compared with."""

from labelmill_models.baselines.cvl import CVL
from labelmill_models.baselines.vote import Vote

__all__ = ["CVL", "Vote"]
