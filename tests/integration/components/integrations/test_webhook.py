import pytest

from labelmill.integrations.webhook import announce
from labelmill.pipeline import day as day_runner
from labelmill.store.outcome import Outcome
from synthetic import DAYS
from webhooks import SECRET, receiving


@pytest.fixture
def webhook(trained):
    with receiving() as server:
        trained.configure(notify={"webhook": server.url})
        yield server


def test_a_promotion_is_announced_once_and_an_outage_only_warns(trained, webhook):
    webhook.status = 500
    result = trained.cli("run", "--date", DAYS[1])
    assert (result.exit_code, "did not take" in result.stderr, SECRET in result.stderr) == (0, True, False)
    webhook.status = 200
    trained.run(DAYS[1])
    trained.run(DAYS[1])
    (message,) = webhook.received
    assert (message["event"], message["outcome"]["version"]) == ("promoted", "2")
    assert list(message) == ["text", "event", "name", "date", "outcome"]


def test_a_blocked_day_and_a_stale_model_are_announced(trained, webhook):
    trained.write(DAYS[30], features=trained.write_day(DAYS[30])[0].assign(age="<!channel> @all"))
    trained.run(DAYS[30], status=3)
    blocked, stale = webhook.received
    assert (blocked["event"], stale["event"]) == ("blocked", "stale")
    assert "&lt;!channel&gt; @\u200ball" in blocked["text"]
    assert "<!channel> @all" in blocked["outcome"]["reason"]
    assert "29 days old" in stale["text"]


def test_a_review_is_announced(trained, webhook):
    reason = "What changed: 'rain' (new)."
    announce(trained.config, Outcome(date=str(DAYS[2]), status="kept", reason_code="needs_review", reason=reason))
    (message,) = webhook.received
    assert (message["event"], reason in message["text"]) == ("needs_review", True)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (None, ["awaiting_approval", "needs_review"]),
        (["promoted"], ["awaiting_approval"]),
        (["awaiting_approval"], ["awaiting_approval"]),
        (["needs_review", "error"], ["needs_review"]),
    ],
)
def test_only_the_listed_events_are_sent_and_promotions_include_approvals(trained, webhook, events, expected):
    trained.configure(notify={"events": events})
    for code in ("awaiting_approval", "needs_review", "worse"):
        announce(trained.config, Outcome(date=str(DAYS[2]), status="kept", reason_code=code, reason="", version="3"))
    assert [message["event"] for message in webhook.received] == expected


def test_a_run_that_errors_is_announced_once_and_a_single_step_never(trained, webhook):
    assert trained.cli("ingest", "--date", DAYS[2]).exit_code == 2
    assert webhook.received == []
    outcome = trained.run(DAYS[2], status=2)
    trained.run(DAYS[2], status=2)
    (message,) = webhook.received
    assert (message["event"], message["outcome"], outcome["deployed_version"]) == ("error", outcome, "2")
    assert message["text"].startswith(f"churn, {DAYS[2]}: the run failed: the files for {DAYS[2]} are missing")


def test_a_crash_is_announced(trained, webhook, monkeypatch):
    monkeypatch.setattr(day_runner, "plan", lambda config: 1 / 0)
    result = trained.cli("run", "--date", DAYS[1])
    assert (result.exit_code, result.stderr.count("Traceback")) == (1, 1)
    (message,) = webhook.received
    assert "ZeroDivisionError" in message["text"]


def test_a_mistake_in_the_config_is_announced(trained, webhook, monkeypatch):
    trained.configure(gate={"typo": 1})
    trained.run(DAYS[1], status=2)
    trained.run(DAYS[1], status=2)
    trained.path.write_text("name: [")
    monkeypatch.setenv("LABELMILL_WEBHOOK", webhook.url + "\n")
    trained.run(DAYS[1], status=2)
    unknown_key, not_yaml = webhook.received
    assert (unknown_key["name"], "unknown key 'typo'" in unknown_key["text"]) == ("churn", True)
    assert "is not valid YAML" in not_yaml["text"]


def test_a_store_that_cannot_be_written_is_announced(trained, webhook):
    trained.configure(store="labelmill.yaml/store")
    trained.run(DAYS[1], status=2)
    (message,) = webhook.received
    assert "Check the store's path" in message["text"]


@pytest.mark.parametrize(
    "line",
    [
        "notify: {webhook: example.test/SECRET}",
        "notify: {webhook: ['https://example.test/SECRET']}",
        "notify: https://example.test/SECRET",
        "notify: {'https://example.test/SECRET'}",
        "notify: {webhook:https://example.test/SECRET}",
        "notify: {webhook: https://example.test/SECRET?a=1}",
        "notify: {webhook: 'https://example.test/SECRET}",
    ],
)
def test_a_mistake_around_the_url_does_not_quote_it(project, line):
    project.path.write_text(project.path.read_text() + line.replace("SECRET", SECRET) + "\n")
    result = project.cli("status")
    assert (result.exit_code, "notify" in result.stderr or "line" in result.stderr) == (2, True)
    assert SECRET not in result.output
