"""Arguments shared by the commands that read a visits file or use a risk model."""

from collections.abc import Callable, Collection
from functools import wraps
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING, Any

import click

from trajecta.errors import first_few

if TYPE_CHECKING:
    from trajecta.inference.risk import RiskModel

Names = tuple[str, ...]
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


def column_options(command: Callable[..., None]) -> Callable[..., None]:
    """Below `reading_options`: add the choice of columns to train on to `reading`."""

    @click.option(
        "--measure",
        "measures",
        metavar="NAME",
        multiple=True,
        help="A column to follow over time. Default: the format's, or those that vary.",
    )
    @click.option(
        "--covariate",
        "covariates",
        metavar="NAME",
        multiple=True,
        help="A number or a category that describes the person, such as smoking.",
    )
    @wraps(command)
    def choosing(
        reading: dict[str, Any], measures: Names, covariates: Names, **options: Any
    ) -> None:
        command(
            reading=reading | {"measures": measures or None, "covariates": covariates}, **options
        )

    return choosing


def describe_columns(summary: dict[str, Any]) -> list[str]:
    """Paragraphs on a study's covariates, the columns left out, and those that could be used."""
    lines = [f"Covariates: {', '.join(summary['covariates'])}"] * bool(summary["covariates"])
    left: dict[str, list[str]] = {}
    for header, why in summary["left_out"].items():
        left.setdefault(why, []).append(header)
    lines += [f"Left out ({why}): {first_few(headers, 30)}" for why, headers in left.items()]
    if candidates := summary["candidate_covariates"]:
        lines.append(
            f"Could be covariates: {first_few(candidates, 30)}. Take one with --covariate NAME, if "
            "it was known at the visit and is not the outcome under another name."
        )
    return [fill(line, 100) for line in lines]


def name_ignored(headers: Collection[str]) -> None:
    """Say on stderr which columns played no part, so that a misspelt one is noticed."""
    if headers:
        click.echo(f"Ignored columns: {first_few(list(headers), 8)}.", err=True)


def model_and_file(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` a `RiskModel`, FILE and the options for reading it."""

    @click.argument("file", type=EXISTING)
    @click.option("--model", "ref", metavar="REF", required=True, help=REF)
    @reading_options
    @wraps(command)
    def opening(file: Path, ref: str, reading: dict[str, Any], **options: Any) -> None:
        from trajecta.inference.risk import RiskModel
        from trajecta.registry.refs import open_model

        command(RiskModel(open_model(ref), threads=0), file, reading, **options)

    return opening


def model_and_cohort(command: Callable[..., None]) -> Callable[..., None]:
    """Give `command` a `RiskModel` and a `Cohort`, from FILE, --model and the reading options."""

    @model_and_file
    @wraps(command)
    def loading(model: "RiskModel", file: Path, reading: dict[str, Any], **options: Any) -> None:
        from trajecta.reading import read_for_model

        found = read_for_model(file, model, **reading)
        name_ignored(found.left)
        command(model, found.cohort, **options)

    return loading
