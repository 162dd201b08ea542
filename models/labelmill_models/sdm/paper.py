"""SDM as published (Sun et al., ICML 2024): Section 4.2's networks and Appendix B.2's settings."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from labelmill_models.classes import one_hot, outputs_for, probabilities
from labelmill_models.dataset import Dataset
from labelmill_models.inputs import Features, Labels
from labelmill_models.nn.budget import Budget, passes_for
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.lesson import Block, Lesson, Notes, Nothing
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.losses import Tensor
from labelmill_models.nn.network import Network, Shape, predict
from labelmill_models.sdm.cognition import Settings
from labelmill_models.sdm.distillation import StudentTargets, distillation_loss, select
from labelmill_models.sdm.preset import Preset, Run, Teacher, TeacherFit
from labelmill_models.sdm.towers import TowerLabels, Towers, gather_averages

BUDGET = Budget(rounds=100, passes=1, batch=256, rate=1e-3, decay=False)
COGNITION = Settings()
TRUNK = 128
HIDDEN = 128
EMBEDDING = 32
SELECTION_STREAM = 14  # keeps Eq. 14's draws apart from the shuffle, which has the same seed and epoch


@dataclass(frozen=True, kw_only=True)
class Paper(Preset):
    """A tower for each source, and no regularisation. Other settings give the ablations of Tables 2 and 3."""

    name = "paper"

    alpha: float = 1.0
    beta: float = 1.0
    cognition: Settings = COGNITION

    def fit_teacher(self, data: Dataset, unvoted: str, run: Run) -> TeacherFit:
        sources = data.sources
        outputs = outputs_for(data.classes)
        network = _network(data.sample.features, towers=sources, hidden=HIDDEN, outputs=outputs, seed=run.seed)
        labels_of = functools.partial(_tower_labels, classes=data.classes, unvoted=unvoted)
        lesson = Towers(labels_of=labels_of, quality=np.ones(sources), settings=self.cognition, alpha=self.alpha)
        loop = Loop(network, data, lesson, _budget(data, run), seed=run.seed, towers=sources, hooks=run.hooks)
        small_loss, quality = gather_averages(loop.run(), len(data), sources, run.hooks.workers)

        source_quality = quality.astype(np.float64) / quality.sum(dtype=np.float64)
        return TeacherFit(
            model=Ensemble([network]),
            small_loss=small_loss,
            tower_quality=quality,
            source_quality=source_quality,
            vote_weights=np.tile(source_quality * sources, (data.classes, 1)),
            tower=np.arange(sources),
            family=np.arange(sources),
            agreement=np.stack([np.zeros(sources), np.ones(sources)]),  # not measured: 0, with an error of 1
        )

    def fit_student(self, data: Dataset, teacher: Teacher, run: Run) -> Ensemble:
        shape = teacher.model.networks[0].shape_
        # With one source the teacher has one tower, and a student of the paper's size would be no smaller.
        hidden = HIDDEN if shape.towers > 1 else HIDDEN // 2
        network = _network(data.sample.features, towers=1, hidden=hidden, outputs=shape.outputs, seed=run.seed + 1)
        lesson = _Selection(teacher=teacher, beta=self.beta, seed=run.seed)
        Loop(network, data, lesson, _budget(data, run), seed=run.seed, towers=shape.towers, hooks=run.hooks).run()
        return Ensemble([network])


class _Choices(NamedTuple):
    """What Eq. 14 selects from, by row and tower."""

    labels: Tensor
    known: Tensor
    scores: Tensor
    reliability: Tensor


@dataclass(frozen=True, kw_only=True)
class _Selection(Lesson):
    """In each epoch, a row gets one source's label and one tower's score."""

    teacher: Teacher
    beta: float
    seed: int

    def prepare(self, block: Block, features: Features) -> Notes:
        given = _tower_labels(block.labels, len(self.teacher.vote_weights), self.teacher.unvoted)
        scores = probabilities(predict(self.teacher.model.networks[0], features))
        return Notes(_Choices(given.labels, given.known, scores, self.teacher.reliability(block.rows)), Nothing())

    def visit(self, number: int, block: Block, notes: Notes, train: Callable[[Notes], Any]) -> Any:
        choices = _Choices(*map(np.asarray, notes.given))
        generator = np.random.default_rng([self.seed, number, SELECTION_STREAM, block.number])
        targets = StudentTargets(
            labels=select(choices.labels, choices.reliability * choices.known, generator),  # Eq. 14
            label_weights=choices.known.any(axis=1).astype(np.float32),
            teacher_scores=select(choices.scores, choices.reliability, generator),  # Eq. 14
            beta=np.float32(self.beta),
        )
        return train(notes._replace(given=targets))

    def loss(self, logits: Tensor, targets: StudentTargets) -> Tensor:
        return distillation_loss(logits, targets)


def _tower_labels(labels: Labels, classes: int, unvoted: str) -> TowerLabels:
    """Each source's labels. The paper has two classes, and reads an abstain as negative."""
    votes = labels.votes.clip(0) if classes == 2 or unvoted == "negative" else labels.votes
    known = votes >= 0
    return TowerLabels(one_hot(votes, classes), weights=known.astype(np.float32), known=known)


def _network(features: Features, *, towers: int, hidden: int, outputs: int, seed: int) -> Network:
    shape = Shape(
        dense=features.dense_width,
        vocabulary=features.vocabulary,
        towers=towers,
        trunk=TRUNK,
        hidden=hidden,
        outputs=outputs,
        embedding=EMBEDDING,
        seed=seed,
    )
    return Network.standardising(features, shape)


def _budget(data: Dataset, run: Run) -> Budget:
    """A round is always one epoch, so `steps` changes the number of rounds."""
    if run.steps is None:
        return BUDGET
    return replace(BUDGET, rounds=passes_for(run.steps * run.hooks.workers.count, len(data), BUDGET.batch))
