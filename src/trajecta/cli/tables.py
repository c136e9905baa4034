"""A model's results for a file of people, printed or written as CSV."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import click

from trajecta.cli.destinations import OUTPUT_FILE
from trajecta.cli.output import show

if TYPE_CHECKING:
    import pandas as pd

    from trajecta.bundle.store import Bundle

out_option = click.option(
    "--out", type=OUTPUT_FILE, metavar="CSV", help="Without it, the table is printed."
)


def _years(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> tuple[float, ...]:
    try:
        return tuple(float(part) for text in given for part in text.replace(",", " ").split())
    except ValueError:
        raise click.BadParameter("Give numbers of years, as in 1,2.5,5.") from None


years_option = click.option(
    "--years", multiple=True, callback=_years, metavar="1,3,5", help="Times after the visit."
)


def deliver(
    results: "pd.DataFrame | Iterator[pd.DataFrame]",
    key: str,
    bundle: "Bundle",
    out: Path | None,
    as_json: bool,
) -> None:
    """Write or print `results`: a table with `subject` and `flags`, or its parts of whole people.

    Printed as JSON, its rows go under `key`.
    """
    from trajecta.cohort.writing import write_csv

    manifest, counts = bundle.manifest, {"people": 0, "flagged": 0}
    about = {
        "model": {"name": manifest.name, "version": manifest.version, "digest": bundle.digest},
        "simulated": manifest.simulated,
    }

    def counted(part: "pd.DataFrame") -> "pd.DataFrame":
        counts["people"] += part["subject"].nunique()
        counts["flagged"] += part["subject"][part["flags"] != ""].nunique()
        return part

    parts: Iterator[pd.DataFrame] = map(
        counted, results if isinstance(results, Iterator) else [results]
    )
    parts = chain([next(parts)], parts)  # a refusal comes before anything is printed
    if manifest.simulated:
        notice = "This model was trained on simulated data. It says nothing about real people."
        click.echo(notice, err=True)
    if out is not None:
        write_csv(parts, out)
        text = f"Wrote {out}: {counts['people']:,} people, {counts['flagged']:,} flagged."
        show(about | counts, text, as_json)
    elif as_json:
        click.echo(f'{{\n  "{key}": [', nl=False)
        for number, part in enumerate(parts):
            rows = part.astype(object).where(part.notna(), None).to_dict("records")
            lines = ",".join(f"\n    {json.dumps(row, allow_nan=False)}" for row in rows)
            click.echo("," * bool(number) + lines, nl=False)
        click.echo("\n  ]," + json.dumps(about | counts, indent=2).removeprefix("{"))
    else:
        for number, part in enumerate(parts):
            click.echo(part.to_string(index=False, header=not number, na_rep=""))
