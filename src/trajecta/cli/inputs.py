"""Arguments shared by the commands that read a visits file or use a risk model."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

REF = "NAME, NAME@ALIAS, NAME/VERSION or a bundle folder."
EXISTING = click.Path(exists=True, path_type=Path)

format_option = click.option(
    "--format", metavar="NAME", help="A built-in format or a mapping file. Default: by the header."
)
scans_option = click.option(
    "--scans", type=EXISTING, multiple=True, help="FreeSurfer tables or a folder of .stats files."
)
genotypes_option = click.option("--genotypes", type=EXISTING, help="A PLINK .raw or .bed file.")
models_option = click.option(
    "--model", "refs", metavar="REF", multiple=True, help=f"{REF} Default: every champion."
)
date_order_option = click.option(
    "--date-order",
    type=click.Choice(["day_first", "month_first"]),
    help="How to read 03/04/2015 where no other date settles it.",
)


def reading_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` the options for reading a visits file, as one dict: `reading`."""

    @format_option
    @scans_option
    @genotypes_option
    @date_order_option
    @wraps(command)
    def gathering(**options: Any) -> None:
        names = ("format", "scans", "genotypes", "date_order")
        reading = {name: options.pop(name) for name in names}
        command(reading=reading, **options)

    return gathering


def model_and_cohort(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` a `RiskModel` and a `Cohort`, from FILE, --model and the reading options."""

    @click.argument("file", type=EXISTING)
    @click.option("--model", "ref", metavar="REF", required=True, help=REF)
    @reading_options
    @wraps(command)
    def loading(file: Path, ref: str, reading: dict[str, Any], **options: Any) -> None:
        from trajecta.inference.risk import RiskModel
        from trajecta.reading import read_file
        from trajecta.registry.refs import open_model

        for output in (value for value in options.values() if isinstance(value, Path)):
            if output.exists() and output.samefile(file):
                raise click.UsageError(f"{output} is the input, and would be overwritten.")
        model = RiskModel(open_model(ref), threads=0)
        command(model, read_file(file, measures=model.measures, **reading), **options)

    return loading
