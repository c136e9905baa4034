"""The loop by which the service follows both the registry and its folder of bundles."""

import logging
import threading
from collections.abc import Callable

logger = logging.getLogger(__name__)


def poll(refresh: Callable[[], list[str] | None], seconds: float, what: str) -> Callable[[], None]:
    """Call `refresh` every so many `seconds` in a thread. Returns the function that stops it.

    `refresh` may return problems. Each is logged once for as long as it lasts, and is told from the
    others by its text before the first colon. `what` names the thing that is read.
    """
    stop = threading.Event()

    def loop() -> None:
        reported: dict[str, str] = {}
        failures = 0
        while not stop.wait(seconds):
            try:
                problems, failures = refresh() or [], 0
            except Exception as error:  # a disk, a database or an object store can each fail
                problems, failures = [f"Cannot read {what}: {error}"], failures + 1
            if failures == 1:  # as when a folder is replaced just as it is read
                continue
            current = {problem.partition(":")[0]: problem for problem in problems}
            for new in current.keys() - reported.keys():
                logger.warning("%s", current[new])
            if reported and not current:
                logger.warning("In step with %s again.", what)
            reported = current

    threading.Thread(target=loop, daemon=True).start()
    return stop.set
