"""One family's or one task's failure, kept as a result so that the others can go on."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from traceback import extract_tb
from typing import TypeVar

from trajecta.errors import UserError

Result = TypeVar("Result")
MAX_REASON_LENGTH = 200


@dataclass(frozen=True)
class Failure:
    reason: str


def attempt(work: Callable[[], Result]) -> Result | Failure:
    """A machine's trouble is still raised: stored as a result, it would never be tried again."""
    try:
        return work()
    except (MemoryError, OSError):
        raise
    except UserError as error:
        return Failure(str(error))
    except Exception as error:
        place = extract_tb(error.__traceback__)[-1]
        where = f"{Path(place.filename).name}, line {place.lineno}"
        return Failure(f"{type(error).__name__} in {where}: {summary_of(error)}")


def summary_of(error: Exception) -> str:
    """Libraries print the offending array last, and it may hold patients' values."""
    text = str(error).removeprefix("[ONNXRuntimeError] : ").strip()
    return text.partition("\n")[0].partition("[")[0][:MAX_REASON_LENGTH]
