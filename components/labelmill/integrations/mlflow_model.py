"""Packages a version as an MLflow model, with a signature and with no pickle."""

import importlib.metadata
import json
import shutil
import zipfile
from pathlib import Path
from typing import Any

import labelmill_serving
from labelmill_serving import Repository
from labelmill_serving.columns.nesting import splits
from labelmill_serving.embedding import TEXT_ENCODER_FILES
from labelmill_serving.outputs import LABEL, SCORE, output_names
from labelmill_serving.repository import CATEGORIES_FILE, MODEL_FILE, Metadata

PACKAGING = "2"  # move it when a model that is already logged should be logged again
VERSION_FILE = "labelmill.json"
LOADER = Path(__file__).with_name("labelmill_mlflow_loader.py")
SOURCE_FILE = "labelmill.zip"
PACKAGES = (Path(__file__).parents[1], Path(labelmill_serving.__file__).parent)


def save_model(repository: Repository, version: str, folder: Path) -> None:
    """The `onnx` flavour is the version's file. The `python_function` flavour scores raw rows, as `predict` does."""
    import mlflow.onnx
    import onnx
    from mlflow.models import Model

    repository.scorer(version)  # refuses a version that is damaged
    source = repository.folder(version)
    metadata = repository.metadata(version)
    mlflow.onnx.save_model(
        onnx.load(source / MODEL_FILE),
        str(folder),
        code_paths=[str(LOADER)],
        signature=_signature(metadata),
        pip_requirements=_requirements(metadata),
        save_as_external_data=False,
    )
    for name in (MODEL_FILE, CATEGORIES_FILE, *(TEXT_ENCODER_FILES if metadata.text_encoder else ())):
        shutil.copyfile(source / name, folder / name)
    (folder / VERSION_FILE).write_text(json.dumps({"version": version}))
    _zip_source(folder / SOURCE_FILE)
    model = Model.load(folder)
    model.flavors["python_function"]["loader_module"] = LOADER.stem
    model.save(folder / "MLmodel")


def _signature(metadata: Metadata) -> Any:
    """Inputs have the type Any, since MLflow refuses integers for a double, and numbers or a Categorical for a string.

    MLflow drops the columns that are not named, so `meta.n` may come by that name or within `meta`.
    """
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, ColSpec, Schema

    is_required: dict[str, bool] = {}
    for column in metadata.columns:
        holders = [holder for holder, _ in splits(column.name)]
        is_required = dict.fromkeys(holders, False) | is_required | {column.name: not holders}
    inputs = [ColSpec(AnyType(), name, required) for name, required in is_required.items()]
    names = [SCORE, "version", *output_names(metadata.classes)[1:]]
    outputs = [ColSpec("string" if name in (LABEL, "version") else "float", name) for name in names]
    return ModelSignature(Schema(inputs), Schema(outputs))


def _requirements(metadata: Metadata) -> list[str]:
    """What labelmill needs, and not labelmill itself: an index may have another's package by that name."""
    from packaging.requirements import Requirement

    extra = {"extra": "text" if metadata.text_encoder else ""}
    declared = map(Requirement, importlib.metadata.requires("labelmill") or [])
    needed = [wanted for wanted in declared if wanted.marker is None or wanted.marker.evaluate(extra)]
    return ["onnx", *(f"{wanted.name}{wanted.specifier}" for wanted in needed)]


def _zip_source(path: Path) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
        for package in PACKAGES:
            for file in sorted(package.rglob("*.py")):
                archive.write(file, file.relative_to(package.parent))
