"""CVL against the same network trained on the majority vote: cvl_paper.py DATA, which holds labelme/ and mnist/.

Figures are test accuracy after the last epoch. As in the paper, CVL measures its views' error on true labels
for a tenth of the rows; "no gold" is CVL without them.
"""

import gzip
import sys
from pathlib import Path

import numpy as np
from keras import ops

from labelmill_models import CVL
from labelmill_models.inputs import check_features
from labelmill_models.label_view import majority
from labelmill_models.loop import Budget, Hooks, Loop
from labelmill_models.network import Network, Shape, predict
from projects import print_heading, print_row

Split = tuple[np.ndarray, np.ndarray]  # features and true labels


def symmetric(error: float) -> np.ndarray:
    return np.where(np.eye(10), 1 - error, error / 9)


def paired(error: float) -> np.ndarray:
    return (1 - error) * np.eye(10) + error * np.roll(np.eye(10), 1, axis=1)


def good_at(*classes: int) -> np.ndarray:
    return np.where(np.isin(np.arange(10), classes)[:, None], np.eye(10), 0.1)


ANNOTATORS = {  # Table 1
    "MNIST-1": [symmetric(0.8), symmetric(0.7), paired(0.45)],
    "MNIST-2": [symmetric(0.8), symmetric(0.7), good_at(6)],
    "MNIST-3": [symmetric(0.6), symmetric(0.7), good_at(8, 9)],
}


def mnist(folder: Path, part: str) -> Split:
    images, labels = (
        np.frombuffer(gzip.decompress((folder / f"{part}-{name}-ubyte.gz").read_bytes()), np.uint8, offset=offset)
        for name, offset in [("images-idx3", 16), ("labels-idx1", 8)]
    )
    return images.reshape(-1, 784) / np.float32(255), labels.astype(int)


def labelme(folder: Path, part: str) -> Split:
    return np.load(folder / f"LabelMe_VGG_avg_{part}.npy"), np.loadtxt(folder / f"LabelMe_Z_{part}.txt", int)


def on_majority(train: Split, votes: np.ndarray, test: Split, like: CVL) -> float:
    features, classes = check_features(train[0]), int(votes.max()) + 1
    labels = np.eye(classes, dtype=np.float32)[majority(votes, classes, np.random.default_rng(like.seed))]
    shape = Shape(*features.widths, trunk=like.hidden, hidden=0, outputs=classes, dropout=0.5, seed=like.seed)
    network, budget = Network.around(features, shape), Budget.of_steps(len(features), like.steps, 3e-3)
    penalties = {id(weight): like.penalty for weight in network.trainable_variables if weight.name != "bias"}

    def loss(logits: object, batch: dict) -> object:
        return ops.mean(ops.categorical_crossentropy(batch["labels"], logits[:, 0], from_logits=True))

    loop = Loop(network, features, loss, budget, like.seed, Hooks(), penalties)
    for number in loop.rounds():
        loop.train(number, {"labels": labels})
    return 100 * float((predict(network, check_features(test[0]))[:, 0].argmax(axis=1) == test[1]).mean())


def compare(train: Split, votes: np.ndarray, test: Split, model: CVL) -> list[float]:
    gold = np.where(np.random.default_rng(model.seed).random(len(votes)) < 0.1, train[1], -1)
    ours = [100 * model.fit(train[0], votes, labels).score(*test) for labels in (gold, None)]
    return [on_majority(train, votes, test, model), *ours]


def main(data: Path) -> None:
    print_heading("Data", "Majority vote", "CVL", "CVL, no gold")
    train, test = (labelme(data / "labelme", part) for part in ("train", "test"))
    votes = np.loadtxt(data / "labelme" / "answers.txt").astype(int)
    models = [CVL(hidden=128, beta_data=1.8, beta_labels=0, seed=seed) for seed in range(3)]
    print_row("LabelMe", *np.mean([compare(train, votes, test, model) for model in models], axis=0))
    train, test = (mnist(data / "mnist", part) for part in ("train", "t10k"))
    for name, matrices in ANNOTATORS.items():
        draws = np.random.default_rng(0).random((3, len(train[1]), 1))
        votes = (np.cumsum(matrices, axis=2)[:, train[1], :-1] < draws).sum(axis=2).T
        print_row(name, *compare(train, votes, test, CVL(steps=3000, hidden=128, beta_data=1.05, rho=(2, 0.5))))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
