from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort


def assemble_cohort(raw_files: Path, parameters: object) -> "Cohort":
    from trajecta.locations import find_workspace
    from trajecta.reading.assembly import CohortSettings
    from trajecta.registry.withdrawals import require_anonymous, sync_withdrawals, without_withdrawn

    settings = CohortSettings.parse(parameters, "parameters.cohort")
    workspace = find_workspace()
    withdrawals = sync_withdrawals(workspace)
    cohort = settings.assemble(raw_files)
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
    return replace(cohort, provenance=provenance)
