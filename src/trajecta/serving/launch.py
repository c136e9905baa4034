"""Running the service's workers.

uvicorn's supervisor runs them, even when there is one, which `uvicorn.run` would not replace if it
died. `bentoml serve` uses Circus, whose control port takes commands from any user of the machine.
"""

import atexit
import multiprocessing
import os
import shutil
import signal
import socket
from functools import partial
from pathlib import Path
from typing import Any

import uvicorn
from uvicorn.protocols.http.h11_impl import H11Protocol
from uvicorn.supervisors import Multiprocess

from trajecta.errors import UserError
from trajecta.serving.access import is_loopback
from trajecta.serving.settings import ServiceSettings

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}


def listen(host: str, port: int, settings: ServiceSettings) -> socket.socket:
    """A listening socket. Beyond loopback, there must be a token."""
    if not (settings.api_token or is_loopback(host)):
        raise UserError(
            f"Other machines could reach {host}. Set TRAJECTA_API_TOKEN to a secret, which "
            "callers then send as a bearer token, or leave --host out."
        )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(f"Cannot listen: {error.strerror}. Change --host or --port.") from None
    # Connections inherit this. Without it, each answer's body waits for its header's receipt.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address(listener: socket.socket) -> str:
    """The socket's URL."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_workers(
    listener: socket.socket, bundles: Path, workers: int, settings: ServiceSettings, scratch: Path
) -> None:
    """Serve until told to stop, replacing any worker that dies. `scratch` is a private folder."""
    os.environ.update(
        TRAJECTA_BUNDLES=str(bundles.absolute()),
        BENTOML_HOME=str(scratch / "bentoml"),
        PROMETHEUS_MULTIPROC_DIR=str(scratch),
    )
    config = uvicorn.Config(
        "trajecta.serving.service:Trajecta.to_asgi",
        factory=True,
        workers=workers,
        lifespan="on",
        http=partial(_HeaderTimeout, settings.timeout_seconds),  # type: ignore[arg-type]
        ws="none",
        log_config=LOGGING,
        access_log=False,
        server_header=False,
        callback_notify=partial(_stop_if_orphaned, scratch),
        timeout_notify=0,
        timeout_graceful_shutdown=round(settings.timeout_seconds) + 1,
        timeout_worker_healthcheck=60,
    )
    supervisor = Multiprocess(config, [listener])
    supervisor.run()
    if any(worker.exitcode == uvicorn.config.STARTUP_FAILURE for worker in supervisor.processes):
        raise UserError("The service could not start. The log above says why.")


async def _stop_if_orphaned(scratch: Path) -> None:
    """Each worker calls this once a second. Without its supervisor, it would miss promotions."""
    if (supervisor := multiprocessing.parent_process()) and not supervisor.is_alive():
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        signal.raise_signal(signal.SIGINT)  # after SIGTERM, uvicorn exits without running atexit


class _HeaderTimeout(H11Protocol):
    """Closes a connection that sends no whole headers in time. uvicorn would wait for ever."""

    def __init__(self, seconds: float, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._seconds = seconds
        self._timer = self.loop.call_later(seconds, self._close_unless_answering)

    def on_response_complete(self) -> None:
        self._timer.cancel()
        self._timer = self.loop.call_later(self._seconds, self._close_unless_answering)
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def _close_unless_answering(self) -> None:
        if self.transport and (self.cycle is None or self.cycle.response_complete):
            self.transport.close()
