"""`trajecta serve`."""

from pathlib import Path

import click


@click.command()
@click.option(
    "--bundles", metavar="DIR", required=True,
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Serve this folder's bundles, one subfolder a model, without a registry.",
)  # fmt: skip
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", type=click.IntRange(0, 65535), default=3000, show_default=True)
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True)
def serve(bundles: Path, host: str, port: int, workers: int) -> None:
    """Run the HTTP service and its page."""
    from trajecta.serving.launch import listen, run_workers
    from trajecta.serving.settings import ServiceSettings

    settings = ServiceSettings.from_environment()
    with listen(host, port, settings) as listener:
        if not run_workers(listener, bundles, workers, settings):
            raise SystemExit(1)
