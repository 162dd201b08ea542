import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from candidates import offer
from labelmill import InputError
from labelmill_serving.server.deployment import find_repository
from synthetic import DAYS, Project


def test_any_order_of_promote_rollback_deploy_and_resume(two_days, tmp_path_factory):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.project = Project.create(tmp_path_factory.mktemp("machine") / "project")
            self.repository, self.stack, self.held, self.dates, self.events = self.project.repository, [], False, {}, []

        @rule(date=st.sampled_from(DAYS[:4]), better=st.booleans(), outdated=st.booleans())
        def promote(self, date, better, outdated):
            current = self.stack[-1] if self.stack else None
            version, event = offer(
                self.project, two_days.repository.folder("1"), date, better, "0" if outdated else current
            )
            self.dates[version] = date
            assert (event is None) == outdated
            if not outdated and (not current or (better and not self.held and date >= self.dates[current])):
                self.stack.append(version)

        @rule()
        def rollback(self):
            if len(self.stack) < 2:
                with pytest.raises(InputError):
                    self.repository.rollback()
            else:
                self.repository.rollback()
                self.stack, self.held = self.stack[:-1], True

        @precondition(lambda self: self.dates)
        @rule(data=st.data())
        def deploy(self, data):
            version = data.draw(st.sampled_from(sorted(self.dates)))
            self.repository.deploy(version)
            self.stack += [version] * (self.stack[-1:] != [version])

        @rule()
        def resume(self):
            self.repository.resume()
            self.held = False

        @invariant()
        def the_history_is_true_and_only_grows(self):
            history = self.repository.history()
            assert (history.deployments, history.held) == (self.stack, self.held)
            assert history.events[: len(self.events)] == self.events
            assert not history.events or history.events[-1].deployed_version == history.deployed
            self.events = history.events

    run_state_machine_as_test(Machine, settings=settings(max_examples=25, stateful_step_count=15))


def test_a_server_finds_a_repository_by_the_historys_copy(trained):
    (trained.repository.path / "history.json").unlink()
    assert find_repository(trained.config.store_path).require_deployed() == "2"
