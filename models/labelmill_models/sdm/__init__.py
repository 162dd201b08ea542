"""Self-cognitive Denoising for Multiple noisy label sources (Sun et al., ICML 2024), and our recipe for it."""

from labelmill_models.sdm.student import Student
from labelmill_models.sdm.teacher import SDM

__all__ = ["SDM", "Student"]
