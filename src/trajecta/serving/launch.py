"""Running the service's workers.

uvicorn supervises them here. `bentoml serve` uses Circus, whose control port takes commands from
any user of the machine.
"""

import os
import socket
import tempfile
from pathlib import Path

import uvicorn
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
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_workers(
    listener: socket.socket, bundles: Path, workers: int, settings: ServiceSettings
) -> None:
    """Serve until told to stop, replacing any worker that dies."""
    with tempfile.TemporaryDirectory(prefix="trajecta-service-") as scratch:
        os.environ.update(
            TRAJECTA_BUNDLES=str(bundles.absolute()),
            BENTOML_HOME=str(Path(scratch, "bentoml")),
            PROMETHEUS_MULTIPROC_DIR=scratch,
        )
        config = uvicorn.Config(
            "trajecta.serving.service:Trajecta.to_asgi",
            factory=True,
            workers=workers,
            lifespan="on",
            ws="none",
            log_config=LOGGING,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=round(settings.timeout_seconds) + 1,
            timeout_worker_healthcheck=60,
        )
        supervisor = Multiprocess(config, [listener])
        supervisor.run()
    if any(worker.exitcode == uvicorn.config.STARTUP_FAILURE for worker in supervisor.processes):
        raise UserError("The service could not start. The log above says why.")
