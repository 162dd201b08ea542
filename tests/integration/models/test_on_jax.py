"""Keras fixes its backend on import, so the estimators' contract runs on JAX in a process of its own."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

HERE = Path(__file__).parent
WITHOUT_TENSORFLOW = "import sys; sys.modules['tensorflow'] = None\n"

FIT_AND_SAVE = """
import numpy as np
import pytest

from labelmill_models import SDM

data = np.load("data.npz")
with pytest.raises(ValueError, match="strategy needs TensorFlow"):
    SDM().fit(data["features"], data["votes"], strategy=object())
SDM("paper", steps=int(data["steps"])).fit(data["features"], data["votes"]).save("jax.keras")
"""


def run_on_jax(script, folder):
    command = [sys.executable, "-c", WITHOUT_TENSORFLOW + script]
    done = subprocess.run(command, cwd=folder, env=os.environ | {"KERAS_BACKEND": "jax"}, capture_output=True)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


@pytest.mark.slow
def test_the_estimators_contract_holds(request, tmp_path):
    files = [str(HERE / "test_estimators.py"), str(HERE / "nn" / "test_checkpoints.py")]
    arguments = ["-q", "-p", "no:cacheprovider", f"--basetemp={tmp_path}", *files]
    run_on_jax(f"import pytest; sys.exit(pytest.main({arguments}))", request.config.rootpath)


def test_a_model_fitted_on_jax_opens_in_tensorflow_and_is_as_good(paper, data, auc_of, tmp_path):
    np.savez(tmp_path / "data.npz", features=data.features, votes=data.votes, steps=paper.steps)
    run_on_jax(FIT_AND_SAVE, tmp_path)
    from_jax = type(paper).load(tmp_path / "jax.keras")
    assert auc_of(from_jax) == pytest.approx(auc_of(paper), abs=1)
    assert from_jax.source_quality_ == pytest.approx(paper.source_quality_, abs=0.05)
