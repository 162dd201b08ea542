"""SDM as published (Sun et al., ICML 2024): Section 4.2's networks and Appendix B.2's settings."""

from dataclasses import dataclass, replace

import numpy as np

from labelmill_models.classes import one_hot, probabilities
from labelmill_models.inputs import Features, Labels, apply_unvoted
from labelmill_models.nn.budget import Budget, passes_for
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.loop import Loop
from labelmill_models.nn.network import Network, Shape, predict
from labelmill_models.sdm.cognition import Cognition, Settings
from labelmill_models.sdm.distillation import StudentTargets, distillation_loss, select
from labelmill_models.sdm.preset import Preset, Run, Teacher, TeacherFit
from labelmill_models.sdm.towers import sdm_loss, train_towers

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

    def fit_teacher(self, features: Features, labels: Labels, unvoted: str, run: Run) -> TeacherFit:
        apply_unvoted(labels.votes, unvoted)  # only for its checks
        targets, known = _targets(labels, unvoted)
        rows, sources, outputs = targets.shape
        network = _network(features, towers=sources, hidden=HIDDEN, outputs=outputs, seed=run.seed)
        cognition = Cognition(targets, known=known, quality=np.ones(sources), settings=self.cognition)
        loop = Loop(network, features, sdm_loss, _budget(rows, run.steps), seed=run.seed, hooks=run.hooks)
        train_towers(loop, cognition, label_weights=known.astype(np.float32), alpha=self.alpha)

        quality = cognition.averages.quality
        source_quality = quality.astype(np.float64) / quality.sum(dtype=np.float64)
        return TeacherFit(
            model=Ensemble([network]),
            averages=cognition.averages,
            source_quality=source_quality,
            vote_weights=np.tile(source_quality * sources, (labels.classes, 1)),
            tower=np.arange(sources),
            family=np.arange(sources),
            agreement=np.stack([np.zeros(sources), np.ones(sources)]),  # not measured: 0, with an error of 1
        )

    def fit_student(self, features: Features, labels: Labels, teacher: Teacher, run: Run) -> Ensemble:
        towers = teacher.model.networks[0]
        # With one source the teacher has one tower, and a student of the paper's size would be no smaller.
        hidden = HIDDEN if towers.shape_.towers > 1 else HIDDEN // 2
        network = _network(features, towers=1, hidden=hidden, outputs=towers.shape_.outputs, seed=run.seed + 1)
        votes, known = _targets(labels, teacher.unvoted)
        scores = probabilities(predict(towers, features))
        budget = _budget(len(features), run.steps)
        loop = Loop(network, features, distillation_loss, budget, seed=run.seed, hooks=run.hooks)
        for epoch in loop.rounds():
            generator = np.random.default_rng([run.seed, epoch, SELECTION_STREAM])
            targets = StudentTargets(
                labels=select(votes, teacher.reliability * known, generator),  # Eq. 14
                label_weights=known.any(axis=1).astype(np.float32),
                teacher_scores=select(scores, teacher.reliability, generator),  # Eq. 14
                beta=self.beta,
            )
            loop.train(epoch, targets)
        return Ensemble([network])


def _targets(labels: Labels, unvoted: str) -> tuple[np.ndarray, np.ndarray]:
    """Each source's labels, and which of them exist. The paper has two classes, and reads an abstain as negative."""
    votes = labels.votes.clip(0) if labels.classes == 2 or unvoted == "negative" else labels.votes
    return one_hot(votes, labels.classes), votes >= 0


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


def _budget(rows: int, steps: int | None) -> Budget:
    """A round is always one epoch, so `steps` changes the number of rounds."""
    if steps is None:
        return BUDGET
    return replace(BUDGET, rounds=passes_for(steps, rows, BUDGET.batch))
