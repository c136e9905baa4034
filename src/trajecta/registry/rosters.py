"""Who is in a cohort, now or in an earlier version."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from trajecta.arrays import Array, Ints, Mask
from trajecta.bundle.store import Manifest
from trajecta.cohort.splits import is_test_person
from trajecta.cohort.storage import DESCRIPTION, GENOTYPES, VISITS, load_cohort
from trajecta.cohort.table import Cohort
from trajecta.registry.data import DataVersions, open_data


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


def stored_cohort(workspace: Path, digest: str | None) -> Cohort | None:
    """The cohort with that DVC hash, or None if it is no longer stored."""
    with open_data(workspace) as data, tempfile.TemporaryDirectory() as scratch:
        files = VISITS, DESCRIPTION, GENOTYPES
        is_held = digest and data.restore(digest, Path(scratch), only=files)
        return load_cohort(Path(scratch)) if is_held else None


def on_training_side(manifest: Manifest, subjects: Array) -> Mask:
    """Which of these ids the model's split does not set aside for testing."""
    split = manifest.lineage["parameters"]["split"]
    return ~is_test_person(subjects, split["test_fraction"], split["salt"])


def trained_people(manifest: Manifest, trained_on: Cohort, other: Cohort) -> Mask:
    """(people,) of `other`, those who are among the model's training people."""
    is_training = on_training_side(manifest, trained_on.histories.subjects)
    return np.append(is_training, False)[positions_in(trained_on, other)]


def positions_in(known: Cohort, other: Cohort) -> Ints:
    """(people,) where each person of `other` is among those of `known`, or -1.

    Two sites may number their people alike, so a shared id counts only if the person's ages and
    values agree too, or if most others' do: one or two visits alone prove little.
    """
    from trajecta.training.overlap import recognised

    def own_ids(cohort: Cohort) -> list[str]:
        return [subject.rpartition(":")[2] for subject in cohort.histories.subjects]

    ids, subjects = own_ids(known), known.histories.subjects
    place = {name: at for names in (ids, subjects) for at, name in enumerate(names)}
    pairs = zip(other.histories.subjects, own_ids(other), strict=True)
    found = np.array([place.get(whole, place.get(own, -1)) for whole, own in pairs], dtype=np.int64)
    agree = among(other, recognised(other.histories, known.histories))
    return found if 2 * agree.sum() > (found >= 0).sum() else np.where(agree, found, -1)


def among(cohort: Cohort, subjects: Array) -> Mask:
    """(people,) those who have one of these ids."""
    return np.asarray(pd.Index(cohort.histories.subjects).isin(subjects))
