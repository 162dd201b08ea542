import numpy as np

from labelmill.integrations.cluster import Workers
from labelmill.steps.train.checkpoints import FileCheckpoint


def saved(folder, step, place, total):
    checkpoint = FileCheckpoint(folder, step, "key", Workers(place, total))
    checkpoint.offer(lambda: {"round": np.array(place)})
    return checkpoint


def test_a_worker_clears_its_own_state_and_that_of_another_number_of_workers(tmp_path):
    saved(tmp_path, "train-sdm", 2, 3)
    saved(tmp_path, "train-cvl", 0, 2)
    first, second = (saved(tmp_path, "train-sdm", place, 2) for place in range(2))
    first.clear()
    assert {path.name for path in tmp_path.iterdir()} == {"train-sdm.1-of-2.checkpoint", "train-cvl.0-of-2.checkpoint"}
    assert (first.load(), second.load()["round"]) == (None, 1)
