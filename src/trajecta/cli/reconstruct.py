"""`trajecta reconstruct`."""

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
@click.option("--measure", "measures", multiple=True, metavar="NAME", help="Default: all.")
@click.option("--age", "ages", type=float, multiple=True, help="The same age for everyone.")
@click.option(
    "--years-ahead",
    type=float,
    multiple=True,
    help="Years after each person's latest visit, or negative for before. Default: 0.",
)
@out_option
@json_option
def reconstruct(
    model: "RiskModel",
    cohort: "Cohort",
    measures: tuple[str, ...],
    ages: tuple[float, ...],
    years_ahead: tuple[float, ...],
    out: Path | None,
    as_json: bool,
) -> None:
    """An autoencoder's estimate of measures at any age.

    An age after a person's latest visit gets the forecast, as from `trajecta forecast`.
    --measure, --age and --years-ahead may each be given several times.
    """
    import numpy as np

    from trajecta.inference.latent import LatentModel
    from trajecta.inference.latent_tables import reconstruction_table

    latent, histories = LatentModel(model), cohort.histories
    latest = histories.age[histories.latest, None]
    relative = np.round(latest + (years_ahead if ages or years_ahead else (0,)), 6)
    wanted = np.hstack([np.tile(ages, (len(latest), 1)), relative])
    results = reconstruction_table(latent, histories, wanted, measures or latent.measures)
    deliver(results, "reconstructions", model.bundle, out, as_json)
