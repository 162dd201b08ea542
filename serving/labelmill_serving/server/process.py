"""Runs the server until it is told to stop."""

import gc
import logging
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import uvloop

from labelmill_serving.errors import InputError
from labelmill_serving.server.audit.trail import AuditTrail
from labelmill_serving.server.deployment import Deployment
from labelmill_serving.server.http.capacity import Capacity
from labelmill_serving.server.http.listening import BACKLOG, listen
from labelmill_serving.server.sources import open_deployment

log = logging.getLogger(__name__)


def serve(
    repository: str | Path,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
    *,
    audit: str | Path | None = None,
    audit_max_mib: int | None = None,
) -> None:
    """Serve a model repository. On SIGTERM, requests in flight are answered before this returns.

    Args:
        repository: A model's folder, or a store that holds just one model. New deployments are picked up from it.
        host: The address to listen on, IPv4 or IPv6.
        port: The port to listen on. 0 picks a free one.
        token: If given, every route but health and `/docs` needs the header `Authorization: Bearer TOKEN`.
        audit: A folder in which to log each request that is scored, for `labelmill.predict` to replay.
        audit_max_mib: The oldest audit files are deleted to keep the folder within this size. By default, none is.

    Example:
        >>> serve("store/models/churn", port=8000)  # doctest: +SKIP
    """
    from labelmill_serving.server.app import Application  # a replay imports this package, and needs no FastAPI

    with ExitStack() as stack:
        trail = _open_audit_trail(audit, audit_max_mib)
        deployment = stack.enter_context(open_deployment(repository))
        listener = stack.enter_context(_bind(host, port))
        deployment.refresh()
        if deployment.current is None:
            log.info("No model is ready in %s yet; waiting for one.", repository)
        signals = stack.enter_context(_stop_signals())
        stack.enter_context(_following(deployment))
        if trail:
            stack.enter_context(trail)
            log.info("Logging each request's rows and scores in %s.", audit)
        capacity = Capacity()
        application = stack.enter_context(closing(Application(deployment, capacity, token, trail)))
        gc.freeze()  # collections then skip all that was imported, which shortens the slowest requests
        log.info("Listening on http://%s:%d", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
        uvloop.run(listen(listener, application, capacity, signals))
    if signal.SIGINT in signals:
        raise KeyboardInterrupt


def _open_audit_trail(folder: str | Path | None, max_mib: int | None) -> AuditTrail | None:
    if not folder:
        if max_mib is not None:
            raise InputError("--audit-max-mib is set, and the audit trail is off. Name its folder with --audit.")
        return None
    if "://" in str(folder):
        raise InputError(f"--audit must be a local folder, got {folder}. Copy its files on from there.")
    if max_mib is not None and max_mib < 1:
        raise InputError(f"--audit-max-mib must be at least 1, got {max_mib}. Leave it out to keep every file.")
    return AuditTrail(Path(folder).expanduser(), max_mib and max_mib << 20)


def _bind(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None


@contextmanager
def _following(deployment: Deployment) -> Iterator[None]:
    stop = threading.Event()
    follower = threading.Thread(target=deployment.follow, args=[stop])
    follower.start()
    try:
        yield
    finally:
        stop.set()
        follower.join()


@contextmanager
def _stop_signals() -> Iterator[list[int]]:
    """The signals to stop that have come. Only the main thread can get any."""
    received: list[int] = []
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                previous = signal.signal(number, lambda number, frame: received.append(number))
                stack.callback(signal.signal, number, previous)
        yield received
