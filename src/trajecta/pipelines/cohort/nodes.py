from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort


def assemble_cohort(raw_files: Path, snapshots: Path, parameters: object) -> "Cohort":
    """Read or simulate the people, and leave out those who have withdrawn consent."""
    from trajecta.locations import find_workspace
    from trajecta.reading.assembly import CohortSettings
    from trajecta.registry.withdrawals import require_anonymous, without_withdrawn
    from trajecta.workspace.experiments import current_withdrawals
    from trajecta.workspace.snapshots import catalog_sources, with_snapshots

    settings = CohortSettings.parse(parameters, "parameters.cohort")
    workspace = find_workspace()
    withdrawals = current_withdrawals(workspace)
    sources = with_snapshots(settings.sources, snapshots)
    cohort = settings.model_copy(update={"sources": sources}).assemble(raw_files)
    require_anonymous([path for source in settings.sources for path in source.paths], cohort)
    cohort = without_withdrawn(workspace, withdrawals, cohort)
    provenance = cohort.provenance | {
        "parameters": settings.model_dump(mode="json"),
        "withdrawals": withdrawals,
    }
    if settings.sources:
        from trajecta.registry.data import open_data

        with open_data(workspace) as data:
            provenance["raw_files"] = data.hash_of(raw_files, keep=True)
            if catalog_sources(parameters):
                provenance["snapshots"] = data.hash_of(snapshots, keep=True)
    return replace(cohort, provenance=provenance)
