"""CVL against the same network trained on the majority vote: cvl_paper.py DATA, which holds labelme/ and mnist/.

Figures are test accuracy after the last epoch. As in the paper, CVL measures its views' error on true labels
for a tenth of the rows; "no gold" is CVL without them.
"""

import gzip
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
from keras import ops

from labelmill_models import CVL
from labelmill_models.baselines.cvl import DROPOUT, RATE
from labelmill_models.baselines.label_view import majority
from labelmill_models.dataset import Arrays
from labelmill_models.inputs import check_features, check_labels
from labelmill_models.nn.budget import Budget
from labelmill_models.nn.lesson import FixedTargets
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.losses import Tensor
from labelmill_models.nn.network import Network, Shape, predict
from labelmill_models.nn.penalties import Penalties
from projects import print_heading, print_row


class Split(NamedTuple):
    features: np.ndarray
    truth: np.ndarray


class Targets(NamedTuple):
    one_hot: Tensor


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


def read_idx(path: Path, header_bytes: int) -> np.ndarray:
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header_bytes)


def mnist(folder: Path, part: str) -> Split:
    images = read_idx(folder / f"{part}-images-idx3-ubyte.gz", header_bytes=16)
    labels = read_idx(folder / f"{part}-labels-idx1-ubyte.gz", header_bytes=8)
    return Split(images.reshape(-1, 784) / np.float32(255), labels.astype(int))


def labelme(folder: Path, part: str) -> Split:
    features = np.load(folder / f"LabelMe_VGG_avg_{part}.npy")
    return Split(features, np.loadtxt(folder / f"LabelMe_Z_{part}.txt", int))


def simulated_votes(matrices: list[np.ndarray], truth: np.ndarray) -> np.ndarray:
    cumulative = np.cumsum(matrices, axis=2)[:, truth, :-1]
    draws = np.random.default_rng(0).random((len(matrices), len(truth), 1))
    return (cumulative < draws).sum(axis=2).T


def loss(logits: Tensor, targets: Targets) -> Tensor:
    return ops.mean(ops.categorical_crossentropy(targets.one_hot, logits[:, 0], from_logits=True))


def on_majority(train: Split, votes: np.ndarray, test: Split, like: CVL) -> float:
    features = check_features(train.features)
    classes = int(votes.max()) + 1
    labels = majority(votes, classes, np.random.default_rng(like.seed))
    lesson = FixedTargets(loss, lambda block, _: Targets(one_hot=np.eye(classes, dtype=np.float32)[labels[block.rows]]))
    shape = Shape(
        dense=features.dense_width,
        vocabulary=0,
        trunk=like.hidden,
        hidden=0,
        outputs=classes,
        dropout=DROPOUT,
        seed=like.seed,
    )
    network = Network.standardising(features, shape)
    budget = Budget.of_steps(len(features), like.steps, rate=RATE)
    penalties = Penalties(trunk=like.penalty, head=like.penalty).on(network)
    data = Arrays(features, check_labels(votes, None, len(votes)))
    Loop(network, data, lesson, budget, seed=like.seed, penalties=penalties).run()
    predicted = predict(network, check_features(test.features))[:, 0].argmax(axis=1)
    return 100 * float((predicted == test.truth).mean())


def compare(train: Split, votes: np.ndarray, test: Split, model: CVL) -> list[float]:
    has_gold = np.random.default_rng(model.seed).random(len(votes)) < 0.1
    gold = np.where(has_gold, train.truth, -1)
    with_gold = 100 * model.fit(train.features, votes, gold).score(test.features, test.truth)
    without_gold = 100 * model.fit(train.features, votes).score(test.features, test.truth)
    return [on_majority(train, votes, test, model), with_gold, without_gold]


def main(data: Path) -> None:
    print_heading("Data", "Majority vote", "CVL", "CVL, no gold")
    train = labelme(data / "labelme", "train")
    test = labelme(data / "labelme", "test")
    votes = np.loadtxt(data / "labelme" / "answers.txt").astype(int)
    models = [CVL(hidden=128, beta_data=1.8, beta_labels=0, seed=seed) for seed in range(3)]
    runs = [compare(train, votes, test, model) for model in models]
    print_row("LabelMe", *np.mean(runs, axis=0))

    train = mnist(data / "mnist", "train")
    test = mnist(data / "mnist", "t10k")
    for name, matrices in ANNOTATORS.items():
        model = CVL(steps=3000, hidden=128, beta_data=1.05, rho=(2, 0.5))
        print_row(name, *compare(train, simulated_votes(matrices, train.truth), test, model))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
