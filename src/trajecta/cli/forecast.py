"""`trajecta forecast`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from trajecta.cli.inputs import EXISTING, REF, name_ignored, reading_options
from trajecta.cli.output import json_option, show
from trajecta.cli.tables import deliver, out_option, years_option

TADPOLE = "tadpole"


@click.command()
@click.argument("file", type=EXISTING)
@click.option("--model", "refs", metavar="REF", required=True, multiple=True, help=REF)
@reading_options
@years_option
@click.option("--measure", "measures", multiple=True, metavar="NAME", help="Default: all.")
@click.option(
    "--level", type=float, default=0.8, show_default=True, help="The share that an interval holds."
)
@click.option(
    "--start",
    type=click.DateTime(["%Y-%m"]),
    default="2018-01",
    show_default=True,
    help="A TADPOLE submission's first month.",
)
@out_option
@json_option
def forecast(
    file: Path,
    refs: tuple[str, ...],
    reading: dict[str, Any],
    years: tuple[float, ...],
    measures: tuple[str, ...],
    level: float,
    start: datetime,
    out: Path | None,
    as_json: bool,
) -> None:
    """Each person's measures in the years ahead, with intervals.

    With --format tadpole, it writes that challenge's submission instead. Give --model twice then:
    the model from CN to MCI, and that from MCI to dementia.
    """
    from trajecta.inference.forecast import ForecastModel
    from trajecta.inference.forecast_tables import forecast_parts
    from trajecta.reading import read_for_model
    from trajecta.registry.refs import open_model

    source = click.get_current_context().get_parameter_source
    if reading["format"] == TADPOLE:
        if years or measures or source("level") != ParameterSource.DEFAULT:
            raise click.UsageError(
                "--format tadpole writes a submission, and takes no --years, --measure or "
                "--level. To forecast from a TADPOLE file as usual, leave --format out."
            )
        if not out:
            raise click.UsageError("--format tadpole writes a submission. Name its file in --out.")
        return _submit(file, refs, reading, start, out, as_json)
    if len(refs) > 1 or source("start") != ParameterSource.DEFAULT:
        raise click.UsageError("--start and a second --model are only for --format tadpole.")
    if not years:
        raise click.UsageError("Give the times ahead, as in --years 1,2.")
    model = ForecastModel(open_model(refs[0]), threads=0)
    found = read_for_model(file, model, **reading)
    name_ignored(found.left)
    parts = forecast_parts(model, found.cohort.histories, years, measures, level)
    return deliver(parts, "forecasts", model.bundle, out, as_json)


def _submit(
    file: Path,
    refs: tuple[str, ...],
    reading: dict[str, Any],
    start: datetime,
    out: Path,
    as_json: bool,
) -> None:
    from trajecta.cohort.writing import write_csv
    from trajecta.inference.forecast import ForecastModel
    from trajecta.inference.forecast_tadpole import tadpole_submission
    from trajecta.inference.risk import RiskModel
    from trajecta.reading import read_for_model
    from trajecta.registry.refs import open_model

    models = [RiskModel(open_model(ref), threads=0) for ref in refs]
    forecaster = ForecastModel(models[0].bundle, threads=0)
    found = read_for_model(file, forecaster, **reading | {"format": None}, exact_year=True)
    name_ignored(found.left)
    table = tadpole_submission(forecaster, models, found.cohort, start)
    write_csv(table, out)
    people, lacking = table["RID"].nunique(), table["RID"][table.isna().any(axis=1)].nunique()
    simulated = any(model.bundle.manifest.simulated for model in models)
    text = f"Wrote {out}: {people:,} people, {lacking:,} of them without a forecast."
    text += " A model was trained on simulated data, so it says nothing of real people." * simulated
    show({"simulated": simulated, "people": people, "without_forecast": lacking}, text, as_json)
