"""Candidates for the gate that take no training."""

import json
import shutil
import tempfile
from pathlib import Path

from labelmill.steps.gate.promotion import record_decision
from labelmill.store.evaluation import Evaluation


def offer(project, template, date, better, rival):
    """Put a copy of a real model through the gate, with an evaluation that says how it fared against `rival`."""
    name = f"candidate {len(project.repository.history().events)} of {date}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(template, Path(scratch) / "export")
        metadata = json.loads((folder / "metadata.json").read_text())
        (folder / "metadata.json").write_text(json.dumps(metadata | {"date": str(date), "fingerprint": name}))
        version = project.repository.add(folder)
    evaluation = Evaluation(
        candidate=name,
        deployed_version=rival,
        metric="gold_auc",
        rows=100,
        positives=50,
        auc={"student": 0.8, "deployed": 0.7 if better else 0.9},
        difference=(0.05, 0.15) if better else (-0.15, -0.05),
        failures={},
    )
    return version, record_decision(project.config, date, evaluation, version)
