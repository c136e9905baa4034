"""`trajecta serve`."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from trajecta.cli.inputs import models_option


@click.command()
@models_option
@click.option(
    "--bundles", metavar="DIR", envvar="TRAJECTA_BUNDLES",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    help="Serve this folder's bundles, one subfolder a model, without a registry.",
)  # fmt: skip
@click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="Beyond loopback needs TRAJECTA_API_TOKEN.",
)
@click.option("--port", type=click.IntRange(0, 65535), default=3000, show_default=True)
@click.option("--workers", type=click.IntRange(1), default=1, show_default=True, help="Processes.")
def serve(refs: tuple[str, ...], bundles: Path | None, host: str, port: int, workers: int) -> None:
    """Run the HTTP service and its page, following promotions and rollbacks."""
    from trajecta.registry.refs import open_model
    from trajecta.serving.folder import require_bundles
    from trajecta.serving.following import follow_registry
    from trajecta.serving.launch import address, listen, run_workers
    from trajecta.serving.settings import ServiceSettings

    if refs and bundles:
        raise click.UsageError("Give --model or --bundles (TRAJECTA_BUNDLES), not both.")
    settings = ServiceSettings.from_environment()
    with ExitStack() as stack:
        listener = stack.enter_context(listen(host, port, settings))
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="trajecta-service-")))
        if bundles:
            for folder in require_bundles(bundles):
                open_model(folder.resolve(), settings.public_key)
        else:
            bundles, seconds = scratch / "bundles", settings.poll_seconds
            stack.callback(follow_registry(bundles, refs, settings.public_key, seconds))
        click.echo(f"Listening on {address(listener)}. Press Ctrl+C to stop.", err=True)
        run_workers(listener, bundles, workers, settings, scratch)
