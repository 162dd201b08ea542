"""Runs the server until it is told to stop."""

import gc
import logging
import signal
import socket
import threading
from pathlib import Path

import uvicorn

from labelmill_serving.errors import InputError
from labelmill_serving.server.app import Application
from labelmill_serving.server.deployment import Deployment
from labelmill_serving.server.sources import open_deployment

log = logging.getLogger(__name__)
DRAIN_SECONDS = 25  # within Kubernetes' usual grace period
KEEP_ALIVE_SECONDS = 75  # longer than a load balancer's, so that it never reuses a connection as we close it


def serve(repository: str | Path, host: str = "127.0.0.1", port: int = 8000, token: str | None = None) -> None:
    """Serve a model repository. On SIGTERM, requests in flight are answered before this returns.

    Args:
        repository: A model's folder, or a store that holds just one model. New deployments are picked up from it.
        host: The address to listen on, IPv4 or IPv6.
        port: The port to listen on. 0 picks a free one.
        token: If given, every route but the health checks needs the header `Authorization: Bearer TOKEN`.

    Example:
        >>> serve("store/models/churn", port=8000)  # doctest: +SKIP
    """
    with open_deployment(repository) as deployment:
        _serve(deployment, repository, host, port, token)


def _serve(deployment: Deployment, repository: str | Path, host: str, port: int, token: str | None) -> None:
    stop = threading.Event()
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise InputError(f"cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from None
    deployment.refresh()
    if deployment.current is None:
        log.info("No model is ready in %s yet; waiting for one.", repository)
    config = uvicorn.Config(
        Application(deployment, token),
        lifespan="off",
        ws="none",
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    server = uvicorn.Server(config)
    follower = threading.Thread(target=deployment.follow, args=[stop])
    if threading.current_thread() is threading.main_thread():
        # uvicorn raises the signal again once it has drained, which would otherwise kill us.
        signal.signal(signal.SIGTERM, server.handle_exit)
    gc.freeze()  # collections then skip all that was imported, which shortens the slowest requests
    follower.start()
    url_host = f"[{host}]" if ":" in host else host
    bound_port = listener.getsockname()[1]
    log.info("Listening on http://%s:%d", url_host, bound_port)
    try:
        server.run([listener])
    finally:
        stop.set()
        follower.join()
