"""A whole file's embeddings or reconstructions, as the tables that the commands write."""

from collections.abc import Sequence

import pandas as pd

from trajecta.arrays import Floats
from trajecta.cohort.histories import Histories
from trajecta.inference.forecast_tables import by_measure, stamped
from trajecta.inference.latent import LatentModel


def embedding_table(latent: LatentModel, histories: Histories) -> pd.DataFrame:
    """One row a person."""
    codes, flags = latent.embed(histories)
    columns = {f"z{number}": column for number, column in enumerate(codes.T)}
    table = {"subject": histories.subjects, "age": histories.age[histories.latest], **columns}
    return stamped(pd.DataFrame(table), latent.model.bundle, flags)


def reconstruction_table(
    latent: LatentModel, histories: Histories, ages: Floats, measures: Sequence[str]
) -> pd.DataFrame:
    """One row for each person, age and measure."""
    values, flags = latent.reconstruct(histories, ages, measures)
    table = by_measure(histories, {"age": ages}, measures, {"value": values})
    return stamped(table, latent.model.bundle, flags)
