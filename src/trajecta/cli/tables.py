"""A model's results for a file of people, printed or written as CSV."""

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
    results: "pd.DataFrame", key: str, bundle: "Bundle", out: Path | None, as_json: bool
) -> None:
    """`results` has `subject` and `flags`. Printed as JSON, its rows go under `key`."""
    from trajecta.cohort.writing import write_csv

    manifest = bundle.manifest
    people = results["subject"].nunique()
    flagged = results["subject"][results["flags"] != ""].nunique()
    summary = {
        "model": {"name": manifest.name, "version": manifest.version, "digest": bundle.digest},
        "simulated": manifest.simulated,
        "people": people,
        "flagged": flagged,
    }
    if manifest.simulated:
        notice = "This model was trained on simulated data. It says nothing about real people."
        click.echo(notice, err=True)
    if out is not None:
        write_csv(results, out)
        show(summary, f"Wrote {out}: {people:,} people, {flagged:,} flagged.", as_json)
    elif as_json:
        show(
            summary | {key: results.astype(object).where(results.notna(), None).to_dict("records")},
            "",
            as_json,
        )
    else:
        click.echo(results.to_string(index=False, na_rep=""))
