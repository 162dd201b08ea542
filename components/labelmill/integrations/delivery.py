"""Delivers a notification: to a service that Apprise knows in that service's form, and to any other URL as JSON."""

import contextlib
import html
import http.client
import json
import logging
import re
import urllib.parse
import urllib.request
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from apprise import NotifyBase

TIMEOUT_SECONDS = 10
MAX_CHAT_CHARACTERS = 900  # escaping can double them, and Discord refuses more than 2,000
ZERO_WIDTH_SPACE = "\u200b"
KINDS = {"promoted": "success", "blocked": "failure", "error": "failure"}  # Apprise's; other events are warnings
ALWAYS_MARKDOWN = {"Discord", "Mattermost"}  # Apprise sends them plain text, which they render as Markdown
MARKDOWN = re.compile(r"(?P<command>`labelmill [^`]*`)|[\\`*~|]|(?<![^\W_])_|_(?![^\W_])")
DISCORD = re.compile(r"https://(?:canary\.|ptb\.)?discord(?:app)?\.com/api(?:/v\d+)?/webhooks/(\d+/[\w-]+/?(?:\?.*)?)")
LOGGERS_OF_URLS = ("apprise", "urllib3")
SHORTEST_SECRET = 6


class UndeliveredError(Exception):
    """Its message says why, and holds no part of the URL."""


def deliver(url: str, text: str, fields: dict[str, Any]) -> None:
    """A chat service gets `text`. A plain URL gets `fields` too."""
    from apprise import Apprise, AppriseAsset

    sender = AppriseAsset(app_id="labelmill", app_desc="labelmill", app_url=None, image_url_mask="", image_url_logo="")
    with _unlogged():
        try:
            service = Apprise.instantiate(_for_apprise(url), sender)
            if service:
                _send_to_service(service, text, fields["event"])
            elif url.startswith(("http://", "https://")):
                _post_json(url, text, fields)
            else:
                raise ValueError
        except (ValueError, http.client.InvalidURL):  # their messages would quote the URL
            raise UndeliveredError("it is neither a valid http or https URL, nor one that Apprise can read.") from None
        except (UndeliveredError, OSError, http.client.HTTPException) as error:
            raise UndeliveredError(_without_secrets(str(error), url)) from None


def _for_apprise(url: str) -> str:
    """Apprise does not know the addresses that Discord's test clients give, and has another name for its thread."""
    if found := DISCORD.fullmatch(url):
        return f"discord://{found[1].replace('thread_id=', 'thread=')}"
    return url


def _post_json(url: str, text: str, fields: dict[str, Any]) -> None:
    # Chat services that take this JSON read <...> as markup, and the text may quote a user's names.
    body = {"text": html.escape(_without_mentions(text), quote=False), **fields}
    request = urllib.request.Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS).close()


def _send_to_service(service: "NotifyBase", text: str, event: str) -> None:
    from apprise import Apprise, NotifyFormat

    body = _without_mentions(_shortened(" ".join(text.split()))).replace("<", f"<{ZERO_WIDTH_SPACE}")
    body_format = NotifyFormat.TEXT
    if service.resolve_format(body_format) == NotifyFormat.MARKDOWN or str(service.service_name) in ALWAYS_MARKDOWN:
        # Apprise would escape every dot and hyphen too, and some clients of Teams show the backslashes.
        body = MARKDOWN.sub(lambda found: found["command"] or f"\\{found[0]}", body)
        body_format = NotifyFormat.MARKDOWN
    result = Apprise(service).notify(body, notify_type=KINDS.get(event, "warning"), body_format=body_format)
    if not result:
        raise UndeliveredError(" ".join(entry.message for entry in result.logs()) or f"{service.service_name} failed.")


def _without_mentions(text: str) -> str:
    """Nobody is pinged, and no link hides behind other words."""
    return text.replace("@", f"@{ZERO_WIDTH_SPACE}").replace("](", f"]{ZERO_WIDTH_SPACE}(")


def _shortened(text: str) -> str:
    """The end is kept, since it says what to do."""
    if len(text) <= MAX_CHAT_CHARACTERS:
        return text
    half = MAX_CHAT_CHARACTERS // 2
    return f"{text[:half]} ... {text[-half:]}"


def _without_secrets(message: str, url: str) -> str:
    after_scheme = url.partition("://")[2]
    parts = re.split(r"[/?&=:@]", f"{after_scheme}/{urllib.parse.unquote(after_scheme)}")
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= SHORTEST_SECRET:
            message = message.replace(part, "***")
    return message


@contextlib.contextmanager
def _unlogged() -> Iterator[None]:
    """Keep the records of the libraries that quote URLs from the program's log, which may be at level DEBUG."""
    with contextlib.ExitStack() as stack:
        for name in LOGGERS_OF_URLS:
            logger = logging.getLogger(name)
            stack.callback(setattr, logger, "handlers", logger.handlers)
            stack.callback(setattr, logger, "propagate", logger.propagate)
            logger.handlers = [logging.NullHandler()]
            logger.propagate = False
        yield
