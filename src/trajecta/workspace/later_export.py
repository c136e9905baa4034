"""A later export of a study joins its workspace."""

from dataclasses import asdict
from itertools import count
from pathlib import Path
from typing import Any

from trajecta.atomic import atomic_write
from trajecta.errors import UserError, unknown_name
from trajecta.locations import PARAMETERS
from trajecta.reading.assembly import CohortSettings
from trajecta.reading.pooling import Exports, pool, read_studies, with_export
from trajecta.registry.data import open_data
from trajecta.registry.data_sets import RAW, SNAPSHOTS, data_paths
from trajecta.workspace.configuration import read_configuration
from trajecta.workspace.first_study import by_name, source_for
from trajecta.workspace.scaffold import copy_contents
from trajecta.workspace.snapshots import with_snapshots
from trajecta.workspace.yaml_files import editing, replace_section

EXPORTS = "export-{}"  # the folder, in the raw data, of each later export's files


def add_export(
    workspace: Path, visits: Path, reading: dict[str, Any], study: str | None
) -> dict[str, Any]:
    """Copy the export into the raw data, list it as a source, and say what it changes.

    Nothing is written if it cannot be read, or changes nothing. `reading` holds the keywords of
    `describe_source`.
    """
    section = read_configuration(workspace)["parameters"].get("cohort")
    raw, snapshots = (data_paths(workspace)[name] for name in (RAW, SNAPSHOTS))
    sources = CohortSettings.parse(section, "parameters.cohort").sources
    studies = read_studies(with_snapshots(sources, snapshots), raw)
    at = _position(studies, study)
    earlier = studies[at].cohort
    given = source_for(visits, reading, lambda path: str(Path(path).resolve()))
    studies[at] = with_export(studies[at], given, raw)
    pool(studies)  # which refuses people who are in another study
    cohort, changes = studies[at].cohort, studies[at].changes
    assert changes is not None

    is_new = bool(
        changes.new_visits
        or changes.removed_visits
        or changes.changed_values
        or changes.new_columns
        or given.genotypes
    )
    folder = next(name for name in map(EXPORTS.format, count(2)) if not (raw / name).exists())
    if is_new:
        _copy_all(by_name(map(Path, given.paths)), raw / folder)
        copied = source_for(visits, reading, lambda path: f"{folder}/{Path(path).resolve().name}")
        entry = copied.model_dump(mode="json", exclude_defaults=True) | {"study": cohort.study}
        with editing(workspace / PARAMETERS) as document:
            replace_section(document, "cohort", section | {"sources": [*section["sources"], entry]})
        with open_data(workspace) as data:
            data.track(raw)
    return {
        "study": cohort.study,
        "added": str(raw.relative_to(workspace) / folder) if is_new else None,
        "before": {"people": len(earlier.offsets) - 1, "visits": len(earlier.visits)},
        "people": len(cohort.offsets) - 1,
        "visits": len(cohort.visits),
        **asdict(changes),
    }


def _position(studies: list[Exports], name: str | None) -> int:
    names = [study.cohort.study for study in studies]
    if not names:
        raise UserError(
            "This workspace has a simulated cohort, and no study to add to. Start one for your "
            "data with `trajecta init DIR --visits FILE`."
        )
    if name is None and len(names) > 1:
        raise UserError(f"Say which study this is an export of, with --study: {', '.join(names)}.")
    if name is not None and name not in names:
        raise unknown_name("study", name, names)
    return names.index(name) if name else 0


def _copy_all(files: dict[str, Path], folder: Path) -> None:
    if any(folder.resolve().is_relative_to(file) for file in files.values()):
        raise UserError(
            "The export's folder holds the workspace's raw data. Give the export alone."
        )
    with atomic_write(folder) as staged:
        staged.mkdir()
        for name, original in files.items():
            copy_contents(original, staged / name)
