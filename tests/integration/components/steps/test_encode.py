import shutil

import numpy as np
import pyarrow as pa
import pytest

from labelmill.steps.encode import window as encoding
from labelmill.store.encoded import ENCODE, ENCODER
from labelmill.store.keys import keys_of, set_aside
from labelmill.store.pruning import prune
from labelmill.store.slots import day_folder
from labelmill.store.trained import DISTILL, EXPORT, TRAIN
from synthetic import DAYS


@pytest.fixture
def fits(monkeypatch):
    """The tables that an encoder has been fitted on."""
    tables = []
    fit_encoder = encoding.fit_encoder

    def counted(table, *arguments):
        tables.append(table)
        return fit_encoder(table, *arguments)

    monkeypatch.setattr(encoding, "fit_encoder", counted)
    return tables


def test_train_straight_after_validate_encodes_and_later_steps_reuse_that(project, fits):
    project.write_day(DAYS[0])
    project.check(DAYS[0])
    assert project.cli("train", "--date", DAYS[0]).exit_code == 0
    encoded = ENCODE.require(project.config, DAYS[0])
    for step in ("encode", "distill", "export"):
        assert project.cli(step, "--date", DAYS[0]).exit_code == 0
    assert len(fits) == 1
    assert ENCODE.require(project.config, DAYS[0]) == encoded
    assert DISTILL.require(project.config, DAYS[0]).result.encoder == encoded.result.encoder


def test_a_model_is_never_exported_with_another_encoder_than_its_own(trained, monkeypatch):
    for slot in (ENCODER, EXPORT):
        slot.discard(trained.config, DAYS[0])
    monkeypatch.setattr(encoding, "ENCODER_ROWS", 50)  # so that the second fit comes out differently
    for step, first in [("export", "distill"), ("distill", "train sdm")]:
        result = trained.cli(step, "--date", DAYS[0])
        assert result.exit_code == 2
        assert f"Run `labelmill {first} " in result.stderr
    assert trained.cli("train", "--date", DAYS[0]).exit_code == 0
    checksum = ENCODER.require(trained.config, DAYS[0]).result.checksum
    assert TRAIN["sdm"].require(trained.config, DAYS[0]).result.encoder == checksum


def test_only_the_latest_encoded_windows_are_kept_and_the_encoder_rebuilds_the_others(trained, fits):
    config = trained.config
    for day in DAYS[2:4]:
        shutil.copytree(day_folder(config, DAYS[1]), day_folder(config, day))
    before = ENCODE.require(config, DAYS[0])
    dense = (before.folder / "training.arrow").read_bytes()
    prune(config, DAYS[3])
    assert [bool(ENCODE.find(config, day)) for day in DAYS[:4]] == [False, True, True, True]
    assert trained.cli("encode", "--date", DAYS[0]).exit_code == 0
    assert (ENCODE.require(config, DAYS[0]).folder / "training.arrow").read_bytes() == dense
    assert not fits


def test_votes_of_one_class_on_the_training_rows_are_refused(project):
    features, votes, _ = project.write_day(DAYS[0], rows=100)
    aside = set_aside(keys_of(pa.array(features.id)))
    project.write(DAYS[0], votes=votes[["id"]].assign(rule=np.where(aside, 0, 1)))
    assert "too few rows to train on" in project.run(DAYS[0], status=2)["reason"]
