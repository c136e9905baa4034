"""A cohort as a folder, passed between pipeline stages."""

import json
from dataclasses import asdict
from hashlib import file_digest, sha256
from pathlib import Path

import numpy as np
import pandas as pd

from trajecta.cohort.genotypes import Genotypes
from trajecta.cohort.histories import STAGES
from trajecta.cohort.table import Cohort, FlowStep
from trajecta.errors import UserError

FORMAT_VERSION = 2
DESCRIPTION = "cohort.json"
VISITS = "visits.parquet"
GENOTYPES = "genotypes.npy"


def save_cohort(cohort: Cohort, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / DESCRIPTION).unlink(missing_ok=True)  # written last, so it marks a whole cohort
    cohort.visits.to_parquet(folder / VISITS, index=False)
    written = [VISITS]
    if cohort.genotypes:
        np.save(folder / GENOTYPES, cohort.genotypes.counts)
        written.append(GENOTYPES)
    declared = cohort.stages, cohort.event_stage, cohort.covariates, cohort.derived
    digest = sha256(json.dumps(declared).encode())
    for name in written:
        with (folder / name).open("rb") as file:
            digest.update(file_digest(file, "sha256").digest())
    description = {
        "format_version": FORMAT_VERSION,
        "study": cohort.study,
        "simulated": cohort.simulated,
        "stages": cohort.stages,
        "event_stage": cohort.event_stage,
        "covariates": cohort.covariates,
        "derived": cohort.derived,
        "snps": cohort.genotypes and cohort.genotypes.snps,
        "flow": [asdict(step) for step in cohort.flow],
        "provenance": cohort.provenance | {"digest": digest.hexdigest()},
    }
    (folder / DESCRIPTION).write_text(json.dumps(description, indent=2), encoding="utf-8")


def load_cohort(folder: Path) -> Cohort:
    if not (folder / DESCRIPTION).exists():
        raise UserError(f"There is no cohort in {folder} yet. `trajecta run` builds it.")
    description = json.loads((folder / DESCRIPTION).read_bytes())
    if description["format_version"] > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a later release. Upgrade Trajecta.")
    snps = description["snps"]
    return Cohort(
        pd.read_parquet(folder / VISITS),
        study=description["study"],
        simulated=description["simulated"],
        genotypes=Genotypes(tuple(snps), np.load(folder / GENOTYPES)) if snps else None,
        flow=tuple(FlowStep(**step) for step in description["flow"]),
        provenance=description["provenance"],
        stages=tuple(description.get("stages", STAGES)),  # format 1 has none of these four
        event_stage=description.get("event_stage"),
        covariates=tuple(description.get("covariates", ())),
        derived=description.get("derived", {}),
    )
