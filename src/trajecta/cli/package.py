"""`trajecta package`."""

import shlex
from pathlib import Path

import click

from trajecta.cli.destinations import OUTPUT_FOLDER
from trajecta.cli.inputs import models_option
from trajecta.cli.output import json_option, show, table


@click.command()
@models_option
@click.option(
    "--out", metavar="DIR", default="build/package", show_default=True,
    type=OUTPUT_FOLDER, help="Where the image's build context goes.",
)  # fmt: skip
@click.option("--allow-training-rows", is_flag=True, help="Take models that contain patient data.")
@json_option
def package(refs: tuple[str, ...], out: Path, allow_training_rows: bool, as_json: bool) -> None:
    """Build the Bento, and the folder that builds the serving image."""
    from trajecta.serving.package import build_bento, write_package

    folder = out.resolve()
    models = write_package(refs, folder, allow_training_rows)
    bento = build_bento(folder)
    rows = [
        [model["name"], model["version"], model["digest"][:12], model["tag"]] for model in models
    ]
    lines = [
        table(["model", "version", "digest", "in BentoML"], rows),
        f"\nBento: {bento['tag']}",
        f"Image: docker build --target serving --tag trajecta-serving {shlex.quote(str(out))}",
    ]
    show({"models": models, "bento": bento, "context": str(folder)}, "\n".join(lines), as_json)
