"""The cohort that a model was trained on, where this workspace still holds it."""

from trajecta.bundle.store import Manifest
from trajecta.cohort.storage import DESCRIPTION, load_cohort
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.locations import find_workspace
from trajecta.registry.data_sets import COHORT, data_paths


def training_cohort(manifest: Manifest) -> Cohort | None:
    try:
        workspace = find_workspace()
    except UserError:
        return None
    current = data_paths(workspace)[COHORT]
    if (current / DESCRIPTION).exists():
        cohort = load_cohort(current)
        if cohort.provenance["digest"] == manifest.lineage["cohort"].get("digest"):
            return cohort
    from trajecta.registry.rosters import stored_cohort

    return stored_cohort(workspace, manifest.lineage.get("data", {}).get(COHORT))
