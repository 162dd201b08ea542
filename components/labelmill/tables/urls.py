"""URLs: their filesystems, their secrets, and what their failures mean."""

import ftplib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote, urlsplit

import fsspec

from labelmill.errors import UnreachableError
from labelmill_serving import InputError

WEB = ("http://", "https://")
TIMEOUT_SECONDS = 60  # of silence, however long a download takes
STATEFUL = ("ftp", "sftp", "ssh", "simplecache")  # a shared instance would keep a dead connection or an old copy
LOGIN = re.compile(r"(?<=://)(?:[^\s/?]*|[^\s/:@]*:(?!\d+/|:)(?:(?!::)\S)*)@")
QUERY_VALUE = re.compile(r"(?<=[?&])([^\s=&/?*]+=)?(?:(?!::)[^\s&'\"])+")


class NotFoundError(InputError):
    """The server answered that there is no such file."""


def redact(text: str) -> str:
    """The text without the logins and query values of the URLs in it.

    Args:
        text: A path, a URL, or a message that may hold some.

    Example:
        >>> redact("https://ann:secret@example.com/votes.csv?token=abc")
        'https://***@example.com/votes.csv?token=***'
    """
    if "://" not in text:
        return text
    text = LOGIN.sub("***@", text)
    return re.sub(r"https?://\S*", lambda url: QUERY_VALUE.sub(r"\1***", url[0]), text)


def filesystem(url: str) -> tuple[fsspec.AbstractFileSystem, str]:
    """The filesystem of a URL or a chain of them, with nothing remembered, and the path within it."""
    links = url.split("::")
    in_archive = any("://" in link for link in links[:-1])
    if in_archive and links[-1].startswith(WEB):
        server, archive = filesystem(links[-1])
        server.info(archive)  # fsspec's cache would report an outage as a missing file, with no cause
        if "cache" not in links[-2]:
            links.insert(-1, "simplecache")  # an archive is read by ranges, which not every server offers
    options = {link.partition("://")[0]: _options(link) for link in links}
    system, path = fsspec.url_to_fs("::".join(links), **{protocol: own for protocol, own in options.items() if own})
    system.invalidate_cache()
    return system, path


def _options(link: str) -> dict[str, Any]:
    if link.startswith(WEB):
        import aiohttp

        timeout = aiohttp.ClientTimeout(total=None, sock_connect=TIMEOUT_SECONDS, sock_read=TIMEOUT_SECONDS)
        return {"client_kwargs": {"timeout": timeout}}
    if link.partition("://")[0] not in STATEFUL:
        return {}
    parts = urlsplit(link)
    login = {"username": parts.username, "password": parts.password}
    return {"skip_instance_cache": True} | {key: unquote(value) for key, value in login.items() if value}


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Raise a failure as what it means. Its cause is not chained, as a traceback would show the URL's secrets."""
    try:
        yield
    except InputError:
        raise
    except ImportError as error:
        needs = "install labelmill[http]" if error.name == "aiohttp" else error
        raise InputError(redact(f"cannot read {url} ({needs})")) from None
    except Exception as error:
        raise _meaning(error, redact(url)) from None


def _meaning(error: BaseException, shown: str) -> InputError:
    while isinstance(error, FileNotFoundError) and error.__cause__ and _is_hidden_failure(error.__cause__):
        error = error.__cause__
    status = getattr(error, "status", 0) or 0
    reply = str(error)[:3] if isinstance(error, ftplib.error_perm) else ""
    detail = f"HTTP {status}" if status else redact(str(error) or type(error).__name__)[:400]
    if isinstance(error, PermissionError) or status in (401, 403) or (reply and not _is_absent(error)):
        return InputError(f"access to {shown} is refused ({detail}). Check the login or the token, and its rights.")
    if isinstance(error, FileNotFoundError | NotADirectoryError) or status in (404, 410) or reply:
        return NotFoundError(f"there is no file {shown}. Check its address.")
    if isinstance(error, ValueError) and not isinstance(error, OSError):  # its text may quote part of a password
        return InputError(f"{shown} is not a URL that can be read. Check its protocol, and percent-encode its login.")
    if (400 <= status < 500 and status not in (408, 425, 429)) or type(error).__module__ in ("zipfile", "tarfile"):
        return InputError(f"cannot read {shown} ({detail}). Check the address, and that the file is whole.")
    return UnreachableError(f"cannot reach {shown} ({detail}). Try again later.")


def _is_hidden_failure(cause: BaseException) -> bool:
    """fsspec reports any failure of an HTTP or FTP look-up as a missing file."""
    return isinstance(cause, OSError | ftplib.Error) or type(cause).__module__.startswith("aiohttp")


def _is_absent(error: BaseException) -> bool:
    """FTP has one code for a missing file and a forbidden one."""
    return str(error).startswith(("550", "501")) and not re.search("(?i)denied|privilege", str(error))
