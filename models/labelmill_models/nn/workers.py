"""The processes that share one fit. Each trains on blocks of its own."""

import numpy as np


class Workers:
    """One alone. A backend that has several overrides all of this but `mean`."""

    place = 0
    count = 1

    def sum(self, values: np.ndarray) -> np.ndarray:
        """Over the workers, each of which must call it with values of the same shape."""
        return values

    def mean(self, arrays: list[np.ndarray]) -> list[np.ndarray]:
        """Of each array, in one exchange."""
        message = np.concatenate([array.ravel() for array in arrays])
        ends = np.cumsum([array.size for array in arrays])
        parts = np.split(self.sum(message) / self.count, ends[:-1])
        return [part.reshape(array.shape) for part, array in zip(parts, arrays, strict=True)]
