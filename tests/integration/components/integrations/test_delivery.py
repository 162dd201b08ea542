"""What chat services are sent. Their requests stop at the HTTP adapter, and no socket is opened."""

import io
import json
import logging
import socket
from types import SimpleNamespace

import pytest
import requests
from markdown_it import MarkdownIt

from labelmill.integrations.delivery import ZERO_WIDTH_SPACE, UndeliveredError, deliver
from webhooks import SECRET, receiving

TOKEN = "MadeUpToken" * 6
DISCORD = f"https://discord.com/api/webhooks/123456789012345678/{TOKEN}"
SLACK = f"https://hooks.slack.com/services/T1/B1/{TOKEN}"
INVOKE = f"workflows/abc123/triggers/manual/paths/invoke?api-version=1&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig={TOKEN}"
TEAMS = f"https://default1.2.environment.api.powerplatform.com:443/powerautomate/automations/direct/{INVOKE}"
OLDER_TEAMS = f"https://prod-1.westus.logic.azure.com:443/{INVOKE}"
GOOGLE_CHAT = f"https://chat.googleapis.com/v1/spaces/AAA/messages?token={TOKEN}&key=abc"
PLAIN = "churn, 2026-01-31: version 3 is promoted. gold_auc is 0.743 (90% interval). Run `labelmill deploy 3`."
MARKUP = r"@everyone <@123> <@&45> <!channel> <at>boss</at> [pay](http://x.test) __a__ *b* `c` ~~d~~ ||e|| \\f"


@pytest.fixture
def chat(monkeypatch):
    chat = SimpleNamespace(requests=[], status=200, answer=b"ok")

    def send(adapter, request, **options):
        logging.getLogger("urllib3.connectionpool").debug("POST %s", request.url)  # as the real adapter does
        chat.requests.append(request)
        response = requests.Response()
        response.status_code = chat.status
        response.raw = io.BytesIO(chat.answer)
        return response

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *arguments: pytest.fail("a real host was addressed"))
    return chat


def shown(request):
    """The text in the field that the service shows."""
    body = json.loads(request.body)
    if "discord" in request.url:
        return body["embeds"][0]["description"] if "thread_id" in request.url else body["content"]
    if "slack" in request.url:
        return body["attachments"][0]["text"]
    if "googleapis" in request.url:
        return body["text"]
    (card,) = body["attachments"]
    assert (body["type"], card["contentType"]) == ("message", "application/vnd.microsoft.card.adaptive")
    assert "entities" not in card["content"]["msteams"]  # its mentions
    (block,) = card["content"]["body"]
    return block["text"]


@pytest.mark.parametrize(
    ("url", "address"),
    [
        *((url, url) for url in (DISCORD, SLACK, TEAMS, OLDER_TEAMS, GOOGLE_CHAT)),
        (f"{DISCORD}?thread_id=77", f"{DISCORD}?thread_id=77"),
        (DISCORD.replace("discord.com", "canary.discord.com"), DISCORD),
        (DISCORD.replace("/api/", "/api/v10/"), DISCORD),
        (f"discord://123456789012345678/{TOKEN}", DISCORD),
    ],
)
def test_a_service_gets_the_text_in_its_own_form(chat, url, address):
    deliver(url, PLAIN, {"event": "promoted"})
    (request,) = chat.requests
    assert (request.url, shown(request)) == (address, PLAIN)


@pytest.mark.parametrize("url", [DISCORD, SLACK, TEAMS, GOOGLE_CHAT])
def test_nobody_is_mentioned(chat, url):
    deliver(url, MARKUP, {"event": "blocked"})
    text = shown(chat.requests[0])
    assert "everyone" in text
    assert [markup for markup in ("@everyone", "@123", "@&45", "<!", "<at>", "](") if markup in text] == []


@pytest.mark.parametrize("url", [DISCORD, TEAMS])
def test_markdown_shows_as_it_was_typed(chat, url):
    deliver(url, f"{MARKUP}\n# no heading", {"event": "blocked"})
    _, line, _ = MarkdownIt().enable("strikethrough").parse(shown(chat.requests[0]))
    (piece,) = line.children
    assert piece.content.replace(ZERO_WIDTH_SPACE, "") == f"{MARKUP} # no heading"


def test_a_long_message_fits_discord_and_keeps_its_advice(chat):
    deliver(DISCORD, f"Start {'*@' * 5000} Fix the file.", {"event": "error"})
    text = shown(chat.requests[0])
    assert (len(text) <= 2000, text[:5], text[-13:]) == (True, "Start", "Fix the file.")


@pytest.mark.parametrize(
    ("url", "words"),
    [
        (DISCORD, "404"),
        (TEAMS, "404"),
        (SLACK, "404"),
        (f"discrod://123/{TOKEN}", "nor one that Apprise can read"),
        (f"discord://{TOKEN}", "nor one that Apprise can read"),
        (f"http://127.0.0.1:port/{TOKEN}", "neither a valid http"),
        (f"http://[/{TOKEN}", "neither a valid http"),
    ],
)
def test_a_failure_says_why_and_no_log_has_the_secret(chat, caplog, url, words):
    caplog.set_level(logging.DEBUG)
    chat.status = 404
    chat.answer = f"no such webhook: {TOKEN}".encode()
    with pytest.raises(UndeliveredError, match=words) as failure:
        deliver(url, PLAIN, {"event": "error"})
    assert TOKEN not in str(failure.value) + caplog.text


def test_a_self_hosted_service_is_reached_over_http(caplog):
    caplog.set_level(logging.DEBUG)
    with receiving() as server:
        deliver(server.url.replace("http:", "mmost:"), "@channel look", {"event": "error"})
    assert server.received == [{"text": f"@{ZERO_WIDTH_SPACE}channel look", "username": "labelmill"}]
    assert SECRET not in caplog.text
