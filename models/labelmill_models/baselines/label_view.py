"""CVL's view from the labels: Naive Bayes over the sources' confusion matrices (Li et al., AAAI 2020)."""

import numpy as np
from scipy.special import log_softmax

PRIOR_ROWS = 2.0  # of smoothing in each row of a confusion matrix


def majority(votes: np.ndarray, classes: int, generator: np.random.Generator) -> np.ndarray:
    """Each row's commonest vote. Ties are broken at random."""
    counts = np.column_stack([(votes == label).sum(axis=1) for label in range(classes)])
    tie_breaker = generator.random(counts.shape, np.float32) / 2
    return (counts + tie_breaker).argmax(axis=1)


def confusions(votes: np.ndarray, labels: np.ndarray, classes: int, prior: float = PRIOR_ROWS) -> np.ndarray:
    """Eq. 4: the chance of each vote given each class, with the shape (sources, classes, votes).

    A source is measured on the rows where it voted. One that only ever casts one vote would then carry no
    information, so its abstains count as well.
    """
    matrices = np.empty((votes.shape[1], classes, classes))
    for matrix, column in zip(matrices, votes.T, strict=True):
        cells = labels.astype(np.int64) * (classes + 1) + column + 1
        counts = np.bincount(cells, minlength=classes * (classes + 1))
        counts = counts.reshape(classes, -1).astype(float)  # the first column counts abstains
        classes_voted_for = np.count_nonzero(counts[:, 1:].sum(axis=0))
        if classes_voted_for != 1:
            counts[:, 0] = 0
        # Smooth towards the source's overall rate of each vote, with a little more on the diagonal.
        marginal = (counts.sum(axis=0) + 0.1) / (counts.sum() + 0.1 * (classes + 1))
        counts += prior * marginal
        counts[:, 1:] += prior * np.eye(classes) * marginal[1:] / 2
        matrix[:] = counts[:, 1:] / np.maximum(counts.sum(axis=1, keepdims=True), 1e-12)  # Eq. 4
    return matrices


def log_posterior(votes: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    """Eq. 2, with the uniform prior that the paper sets. An abstain contributes nothing."""
    log_matrices = np.log(np.maximum(matrices, 1e-12))
    log_likelihood = np.zeros((len(votes), matrices.shape[1]), np.float32)
    for matrix, column in zip(log_matrices, votes.T, strict=True):
        voted = np.flatnonzero(column >= 0)
        log_likelihood[voted] += matrix.T[column[voted]]
    return log_softmax(log_likelihood, axis=1)  # Eq. 2


def refit(votes: np.ndarray, matrices: np.ndarray, predicted: np.ndarray, share: float) -> np.ndarray:
    """New matrices, from the `share` of the data view's labels on which this view's loss is smallest."""
    loss = -log_posterior(votes, matrices)[np.arange(len(votes)), predicted]  # Eq. 3
    count = max(1, round(share * len(votes)))
    kept = np.argsort(loss, kind="stable")[:count]
    return confusions(votes[kept], predicted[kept], matrices.shape[1])


def source_quality(matrices: np.ndarray, has_voted: np.ndarray) -> np.ndarray:
    """How much likelier a source's vote is when it is right than on average, as a share of all the sources'."""
    when_right = np.diagonal(matrices, axis1=1, axis2=2)
    on_average = matrices.mean(axis=1)
    lift = (when_right - on_average).sum(axis=1) / np.maximum(on_average.sum(axis=1), 1e-12)
    quality = (np.maximum(lift, 0) + 1e-3) * has_voted
    return quality / quality.sum()
