from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort


def assemble_cohort(raw_files: Path, parameters: object) -> "Cohort":
    from trajecta.cohort.assembly import CohortSettings

    settings = CohortSettings.parse(parameters, "parameters.cohort")
    cohort = settings.assemble(raw_files)
    return replace(cohort, provenance={"parameters": settings.model_dump(mode="json")})
