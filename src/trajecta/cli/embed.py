"""`trajecta embed`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from trajecta.cli.inputs import model_and_cohort
from trajecta.cli.output import json_option
from trajecta.cli.tables import deliver, out_option

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort
    from trajecta.inference.risk import RiskModel


@click.command()
@model_and_cohort
@out_option
@json_option
def embed(model: "RiskModel", cohort: "Cohort", out: Path | None, as_json: bool) -> None:
    """Each person's history as an autoencoder's fixed-length vector."""
    from trajecta.inference.latent import LatentModel
    from trajecta.inference.latent_tables import embedding_table

    results = embedding_table(LatentModel(model), cohort.histories)
    deliver(results, "embeddings", model.bundle, out, as_json)
