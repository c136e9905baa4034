"""A whole file's embeddings or reconstructions, as the tables that the commands write."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from trajecta.arrays import Floats
from trajecta.cohort.histories import Histories
from trajecta.inference.latent import LatentModel


def embedding_table(latent: LatentModel, histories: Histories) -> pd.DataFrame:
    """One row a person."""
    codes, flags = latent.embed(histories)
    columns = {f"z{number}": column for number, column in enumerate(codes.T)}
    table = {"subject": histories.subjects, "age": histories.age[histories.latest], **columns}
    return _stamped(pd.DataFrame(table), latent, flags)


def reconstruction_table(
    latent: LatentModel, histories: Histories, ages: Floats, measures: Sequence[str]
) -> pd.DataFrame:
    """One row for each person, age and measure."""
    values, flags = latent.reconstruct(histories, ages, measures)
    table = {
        "subject": pd.Categorical(histories.subjects).repeat(values[0].size),
        "age": ages.repeat(len(measures)),
        "measure": pd.Categorical(np.array(measures))[np.tile(np.arange(len(measures)), ages.size)],
        "value": values.ravel(),
    }
    return _stamped(pd.DataFrame(table), latent, flags)


def _stamped(table: pd.DataFrame, latent: LatentModel, flags: list[list[str]]) -> pd.DataFrame:
    bundle = latent.model.bundle
    joined = pd.Categorical(["; ".join(own) for own in flags])
    return table.assign(
        model=bundle.manifest.name,
        version=bundle.manifest.version or bundle.digest[:12],
        simulated=bundle.manifest.simulated,
        flags=joined.repeat(len(table) // len(flags)),
    )
