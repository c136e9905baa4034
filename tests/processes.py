"""Servers that a test starts, waits for and stops."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running(command, log, **options):
    """Run `command` with its output in `log`, and end it and its children afterwards."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            [str(part) for part in command],
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    except Exception as error:
        error.add_note(f"{log} ends:\n{log.read_text(errors='replace')[-1500:]}")
        raise
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_until(ready, seconds=90):
    """The first true value of `ready()`, which may fail meanwhile."""
    deadline, failure = time.monotonic() + seconds, None
    while time.monotonic() < deadline:
        try:
            if value := ready():
                return value
        except Exception as error:
            failure = error
        time.sleep(0.05)
    raise TimeoutError(f"Not ready after {seconds} s") from failure
