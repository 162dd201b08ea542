"""The paper preset on the simulated tasks, and the paper's ablations: sdm_paper.py FOLDER [FOLDER ...].

Table 1 is averaged over the folders, one for each seed. The ablations use the first folder.
With --inputs it runs only bank-class, on the same rows and votes with their columns fed in different ways.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.preprocessing import OrdinalEncoder

from labelmill import load_config
from labelmill.pipeline.validation import validate
from labelmill.steps.ingest.step import ingest
from labelmill.store.window import open_window
from labelmill_models import SDM
from labelmill_models.dataset import Arrays
from labelmill_models.inputs import Features, check_features, check_labels
from labelmill_models.nn.ensemble import Ensemble
from labelmill_models.nn.network import Network, Shape, predict
from labelmill_models.sdm.paper import COGNITION, Paper
from labelmill_models.sdm.preset import Run, Teacher
from projects import DATE, SIMULATED, Task, load, print_heading, print_row

INPUTS = {
    "encoded": "as the pipeline encodes them",
    "codes": "raw numbers and a code for each category, all unscaled",
    "standardised-codes": "the same columns, standardised",
}
AVERAGED_EPOCHS = 5  # Appendix B.2


def ablations(task: Task) -> list[float]:
    """Test AUC for Table 2's three teachers, and then Table 3's three students."""
    run = Run(seed=task.seed)
    data = Arrays(task.features, check_labels(task.votes, None, len(task.votes), classes=task.classes))
    presets = [Paper(alpha=0), Paper(cognition=replace(COGNITION, temperature=None)), Paper()]
    fits = [preset.fit_teacher(data, "ignore", run) for preset in presets]

    full = fits[-1]
    teacher = Teacher(
        model=full.model,
        small_loss=full.small_loss,
        tower_quality=full.tower_quality,
        vote_weights=full.vote_weights,
        tower=full.tower,
        unvoted="ignore",
    )
    uniform = replace(teacher, small_loss=np.ones_like(full.small_loss), tower_quality=np.ones_like(full.tower_quality))
    students = [
        Paper(beta=0).fit_student(data, uniform, run),
        Paper(beta=0).fit_student(data, teacher, run),
        Paper().fit_student(data, teacher, run),
    ]
    models = [fit.model for fit in fits] + students
    return [task.auc(predict(model, task.test)[:, 0]) for model in models]


def print_tables(folders: list[Path]) -> None:
    print_heading("Task", "Preset", "Towers: naive", "+ M", "+ q", "Student: naive", "+ W", "+ distillation")
    for name in SIMULATED:
        first, *others = [load(folder / name) for folder in folders]
        aucs = ablations(first)
        rest = [task.score(task.fit(SDM("paper", seed=task.seed))) for task in others]
        print_row(name, np.mean([aucs[2], *rest]), *aucs)


def training_ids(project: Path) -> list[str]:
    """The ids of the rows that `load` gives, in its order."""
    config = load_config(project / "labelmill.yaml")
    with tempfile.TemporaryDirectory() as store:
        skip = config.validation.model_copy(update={"tfdv": "skip"})
        config = config.model_copy(update={"store": store, "validation": skip})
        ingest(config, DATE)
        return open_window(config, validate(config, DATE).result).training.ids().to_pylist()


def with_codes(task: Task, project: Path) -> Task:
    """The task with its numbers as they come, and each category as its place in alphabetical order."""
    rows = pd.read_parquet(project / "data" / DATE / "features.parquet").set_index("id")
    test = pd.read_parquet(project / "test.parquet").set_index("id")
    ordinal = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
    encoder = make_column_transformer((ordinal, make_column_selector(dtype_exclude="number")), remainder="passthrough")
    features = encoder.fit_transform(rows.loc[training_ids(project)])
    return replace(task, features=check_features(features), test=check_features(encoder.transform(test)))


def auc_by_epoch(task: Task, standardise: bool) -> list[float]:
    """The teacher's test AUC after each epoch. Nothing in the fit depends on it."""
    standardising = Network.standardising
    models = []
    aucs = []

    def build(features: Features, shape: Shape) -> Network:
        network = standardising(features, shape) if standardise else Network(shape)
        models.append(Ensemble([network]))
        return network

    def score(epoch: int, epochs: int, loss: float) -> None:
        aucs.append(task.auc(predict(models[-1], task.test)[:, 0]))

    # The preset always standardises, and shows its network only when it has finished.
    with patch.object(Network, "standardising", build):
        SDM("paper", seed=task.seed).fit(task.features, task.votes, progress=score)
    return aucs


def print_inputs(folders: list[Path], inputs: list[str]) -> None:
    projects = [folder / "bank-class" for folder in folders]
    encoded = [load(project) for project in projects]
    coded = [with_codes(task, project) for task, project in zip(encoded, projects, strict=True)]
    print_heading("Inputs", "Columns", "Last epoch", "Last five", "Last five, by seed", "Best epoch")
    for name in inputs:
        tasks = encoded if name == "encoded" else coded
        aucs = np.array([auc_by_epoch(task, standardise=name != "codes") for task in tasks])
        averaged = aucs[:, -AVERAGED_EPOCHS:].mean(axis=1)
        by_seed = ", ".join(f"{auc:.1f}" for auc in averaged)
        columns = tasks[0].features.dense_width
        print_row(name, columns, aucs[:, -1].mean(), averaged.mean(), by_seed, aucs.max(axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
    ways = "; ".join(f"{name}: {meaning}" for name, meaning in INPUTS.items())
    parser.add_argument("--inputs", nargs="+", choices=INPUTS, help=ways)
    arguments = parser.parse_args()
    if arguments.inputs:
        print_inputs(arguments.folders, arguments.inputs)
    else:
        print_tables(arguments.folders)


if __name__ == "__main__":
    main()
