from typer.main import get_command

from labelmill import Config
from labelmill.cli import app
from labelmill.config.methods import METHODS
from labelmill.pipeline.graph import STEPS, plan

DATA = {"id": "id", "features": "rows.csv", "votes": "votes.csv"}


def test_every_step_comes_after_those_it_waits_for_and_the_last_ends_the_day():
    steps = plan(Config(name="x", data=DATA))
    for place, step in enumerate(steps):
        assert set(step.after) <= {earlier.name for earlier in steps[:place]}
    assert {name for step in steps for name in step.after} == {step.name for step in steps[:-1]}
    assert steps[-1].may_end_day


def test_a_baseline_that_the_config_leaves_out_is_neither_run_nor_waited_for():
    steps = {step.name: step for step in plan(Config(name="x", data=DATA, train={"baselines": ["vote"]}))}
    assert set(STEPS) - set(steps) == {"train_cvl"}
    assert steps["evaluate"].after == ("export", "train_vote")


def test_every_step_has_a_command_and_every_method_a_step():
    assert {step.command for step in STEPS.values()} <= set(get_command(app).commands)
    assert [step.argument for step in STEPS.values() if step.argument] == list(METHODS)
