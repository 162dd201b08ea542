"""Training under tf.distribute."""

import subprocess
import sys

import numpy as np
import pytest

# Devices can only be split before TensorFlow starts, so this needs a process of its own.
ON_TWO_DEVICES = """
import sys

import numpy as np
import tensorflow as tf

from labelmill_models import SDM

cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
strategy = tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])
data = np.load(sys.argv[1])
model = SDM("paper", steps=int(data["steps"])).fit(data["features"], data["votes"], strategy=strategy)
np.save(sys.argv[2], model.predict_proba(data["features"]))
"""


def test_two_devices_take_the_same_steps_as_one(paper, data, tmp_path):
    np.savez(tmp_path / "data.npz", features=data.features, votes=data.votes, steps=paper.steps)
    subprocess.run([sys.executable, "-c", ON_TWO_DEVICES, tmp_path / "data.npz", tmp_path / "two.npy"], check=True)
    on_one = paper.predict_proba(data.features)
    assert on_one[:, 1].std() > 0.05
    assert np.load(tmp_path / "two.npy") == pytest.approx(on_one, abs=1e-3)
