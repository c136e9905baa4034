"""`trajecta explain`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trajecta.cli.destinations import OUTPUT_FILE
from trajecta.cli.inputs import model_and_file, name_ignored
from trajecta.cli.output import json_option, show, table
from trajecta.errors import UserError

if TYPE_CHECKING:
    from trajecta.cohort.histories import Histories
    from trajecta.inference.risk import RiskModel

PICTURES = (".png", ".svg", ".pdf")


@click.command()
@model_and_file
@click.option("--subject", metavar="ID", help="Needed if the file holds several people.")
@click.option(
    "--top", type=click.IntRange(1, 30), default=6, show_default=True, help="How many measures."
)
@click.option("--out", type=OUTPUT_FILE, help="Draw the risk and their forecasts: PNG, SVG or PDF.")
@json_option
def explain(
    model: "RiskModel",
    file: Path,
    reading: dict[str, Any],
    subject: str | None,
    top: int,
    out: Path | None,
    as_json: bool,
) -> None:
    """The measures that moved one person's risk most."""
    from trajecta.inference.explanation import strongest_effects
    from trajecta.inference.forecast import reading_for_both
    from trajecta.reading import read_for_model
    from trajecta.report.headline import headline

    if out and out.suffix.lower() not in PICTURES:
        raise UserError(f"--out must end in one of {', '.join(PICTURES)}, unlike {out}.")
    found = read_for_model(file, reading_for_both(model) if out else model, **reading)
    name_ignored(found.left)
    person, manifest = _chosen(found.cohort.histories, subject), model.bundle.manifest
    predicted = model.predict(person)
    (result,), (flags,) = predicted.columns[model.result_name], predicted.flags
    title = headline(model, person)
    (effects,) = strongest_effects(model, person, top)
    rows = [(effect.measure, f"{effect.change:+.3f}") for effect in effects]
    lines = [title, *flags, "", table(["measure", f"change in {model.result_name}"], rows)]
    if manifest.simulated:
        lines.insert(1, "This model was trained on simulated data.")
    if out:
        from trajecta.report.person import person_figure, save_figure

        drawn = [effect.measure for effect in effects if effect.measure in model.measures]
        save_figure(person_figure(model, person, drawn), out)
        lines.append(f"\nWrote {out}.")
    summary = {
        "model": {"name": manifest.name, "version": manifest.version},
        "simulated": manifest.simulated,
        "subject": person.subjects[0],
        model.result_name: float(result),
        "horizon_years": model.horizon_years,
        "flags": flags,
        "effects": [asdict(effect) for effect in effects],
    }
    show(summary, "\n".join(lines), as_json)


def _chosen(histories: "Histories", subject: str | None) -> "Histories":
    if subject is None:
        if len(histories.subjects) > 1:
            raise UserError(f"The file holds {len(histories.subjects):,} people. Give --subject.")
        return histories
    rows = histories.latest[histories.subjects == subject]
    if not len(rows):
        raise UserError(f"The file has no subject {subject!r}. Check --subject.")
    return histories.up_to(rows)
