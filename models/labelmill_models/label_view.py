"""CVL's view from the labels: Naive Bayes over the sources' confusion matrices (Li et al., AAAI 2020)."""

import numpy as np
from scipy.special import log_softmax

PRIOR_ROWS = 2.0  # of smoothing in each row of a confusion matrix


def majority(votes: np.ndarray, classes: int, generator: np.random.Generator) -> np.ndarray:
    """Each row's commonest vote. Ties are broken at random."""
    counts = np.column_stack([(votes == label).sum(axis=1) for label in range(classes)])
    return (counts + generator.random(counts.shape, np.float32) / 2).argmax(axis=1)


def confusions(votes: np.ndarray, labels: np.ndarray, classes: int, prior: float = PRIOR_ROWS) -> np.ndarray:
    """Eq. 4: the chance of each vote given each class, with the shape (sources, classes, votes).

    A source is measured on the rows where it voted. One that only ever casts one vote would then say
    nothing, so its silences count as well.
    """
    matrices = np.empty((votes.shape[1], classes, classes))
    for matrix, column in zip(matrices, votes.T, strict=True):
        cells = labels.astype(np.int64) * (classes + 1) + column + 1
        counts = np.bincount(cells, minlength=classes * (classes + 1)).reshape(classes, -1).astype(float)
        if np.count_nonzero(counts[:, 1:].sum(axis=0)) != 1:
            counts[:, 0] = 0
        usual = (counts.sum(axis=0) + 0.1) / (counts.sum() + 0.1 * (classes + 1))
        counts += prior * usual
        counts[:, 1:] += prior * np.eye(classes) * usual[1:] / 2
        matrix[:] = counts[:, 1:] / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)
    return matrices


def log_posterior(votes: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Eq. 2, with the uniform prior that the paper sets. An abstain contributes nothing."""
    total = np.zeros((len(votes), matrices.shape[1]), np.float32)
    for matrix, column in zip(np.log(np.maximum(matrices, 1e-12)), votes.T, strict=True):
        cast = np.flatnonzero(column >= 0)
        total[cast] += matrix.T[column[cast]]
    return log_softmax(total, axis=1)


def refit(votes: np.ndarray, matrices: np.ndarray, predicted: np.ndarray, share: float) -> np.ndarray:
    """New matrices, from the `share` of the data view's labels on which this view's loss is smallest."""
    loss = -log_posterior(votes, matrices)[np.arange(len(votes)), predicted]  # Eq. 3
    kept = np.argsort(loss, kind="stable")[: max(1, round(share * len(votes)))]
    return confusions(votes[kept], predicted[kept], matrices.shape[1])
