"""Sources that are tables in Kedro's catalog. Each is read from a Parquet snapshot of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trajecta.reading.source import Source

PREFIX = "catalog:"


def catalog_sources(cohort: Any) -> list[str]:
    """The data sets that the `cohort` parameters name, which need not be valid yet."""
    if isinstance(cohort, dict | list):
        parts = cohort.values() if isinstance(cohort, dict) else cohort
        return sorted({name for part in parts for name in catalog_sources(part)})
    return [_name(cohort)] if isinstance(cohort, str) and cohort.startswith(PREFIX) else []


def snapshot_file(name: str) -> str:
    return f"{name}.parquet"


def with_snapshots(sources: Sequence["Source"], folder: Path) -> tuple["Source", ...]:
    """The sources with each `catalog:NAME` replaced by the path of its snapshot in `folder`."""

    def located(text: str) -> str:
        is_table = text.startswith(PREFIX)
        return str(folder.absolute() / snapshot_file(_name(text))) if is_table else text

    return tuple(
        own.model_copy(update={"visits": located(own.visits), "scans": (*map(located, own.scans),)})
        for own in sources
    )


def _name(text: str) -> str:
    return text.removeprefix(PREFIX).strip()
