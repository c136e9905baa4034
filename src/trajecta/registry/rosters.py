"""Who is in a cohort, now or in an earlier version."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from trajecta.cohort.storage import DESCRIPTION, VISITS
from trajecta.registry.data import DataVersions


@dataclass(frozen=True)
class Roster:
    studies: str
    subjects: set[str]

    @classmethod
    def of(cls, cohort: Path) -> "Roster":
        """The people in a saved cohort's folder; nobody if there is no cohort yet."""
        if not (cohort / DESCRIPTION).exists():
            return cls("", set())
        subjects = pd.read_parquet(cohort / VISITS, columns=["subject"])["subject"].unique()
        return cls(json.loads((cohort / DESCRIPTION).read_bytes())["study"], set(subjects))

    def id_of(self, study: str, own: str) -> str | None:
        """The person's id in this cohort, which may pool or name the studies differently."""
        names = self.studies.split("+")
        homes = [study] if study in names else names
        spellings = (own if home == names[0] else f"{home}:{own}" for home in homes)
        return next((spelling for spelling in spellings if spelling in self.subjects), None)


def stored_roster(data: DataVersions, cohort: str | None) -> Roster | None:
    """The people in the cohort with that DVC hash, or None if it is no longer stored."""
    with tempfile.TemporaryDirectory() as scratch:
        is_held = cohort and data.restore(cohort, Path(scratch), only=(VISITS, DESCRIPTION))
        return Roster.of(Path(scratch)) if is_held else None
