"""`trajecta models`."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trajecta.cli.destinations import OUTPUT_FOLDER
from trajecta.cli.output import json_option, show, table
from trajecta.registry.eligibility import OVERRIDABLE

if TYPE_CHECKING:
    from trajecta.registry.ledger import Event

reason_option = click.option("--reason", required=True, help="Why. The ledger keeps it for good.")
override_option = click.option(
    "--override", "overrides", multiple=True,
    type=click.Choice(OVERRIDABLE),
    help="Go ahead although this check fails. The ledger records it.",
)  # fmt: skip


@click.group()
def models() -> None:
    """The registry. A REF is NAME, NAME@ALIAS, NAME/VERSION or a bundle folder."""


@models.command("list")
@json_option
def list_models(as_json: bool) -> None:
    """Every registered version."""
    from trajecta.registry.listing import list_versions
    from trajecta.registry.store import Registry

    versions = list_versions(Registry())
    rows = [
        [
            *map(version.get, ("name", "version", "alias", "family", "cv_brier", "cv_auc")),
            version["registered"][:10],
            ", ".join(version["marks"]),
        ]
        for version in versions
    ]
    header = ["name", "version", "alias", "model", "cv Brier", "cv AUC", "registered", ""]
    show(versions, table(header, rows) if rows else "No models yet. Use `trajecta run`.", as_json)


@models.command("show")
@click.argument("ref")
@json_option
def show_model(ref: str, as_json: bool) -> None:
    """A model's card. With --json, its whole manifest too."""
    from trajecta.registry.listing import describe_model

    model = describe_model(ref)
    facts = {key: model.get(key) for key in ("version", "alias", "family", "digest", "run")}
    facts["marks"] = ", ".join(model["marks"]) or None
    if not model["card"]:
        for key, value in model["metrics"].items():
            parts = value if isinstance(value, dict) else {"": value}
            facts |= {f"{key} {part}": figure for part, figure in parts.items()}
    text = table(["name", model["name"]], facts.items())
    show(model, "\n\n".join(filter(None, [text, model["card"]])), as_json)


@models.command()
@click.argument("ref")
@click.argument("folder", metavar="DIR", type=OUTPUT_FOLDER)
@json_option
def export(ref: str, folder: Path, as_json: bool) -> None:
    """Copy a bundle, with its signature, to a folder that needs no registry."""
    from trajecta.registry.refs import export_bundle

    bundle = export_bundle(ref, folder)
    name, version = bundle.manifest.name, bundle.manifest.version
    result = {"name": name, "version": version, "digest": bundle.digest, "folder": str(folder)}
    show(result, f"Wrote {name}/{version or bundle.digest[:12]} to {folder}.", as_json)


@models.command()
@click.argument("ref")
@click.argument("other", metavar="[REF]", required=False)
@json_option
def compare(ref: str, other: str | None, as_json: bool) -> None:
    """What the gate finds of the first REF as a replacement for the second, changing nothing.

    The second is by default the champion, and NAME alone means its challenger. Exits 1 if the gate
    would refuse.
    """
    from trajecta.registry.side_by_side import compare_models
    from trajecta.registry.store import Registry

    found = compare_models(Registry(), ref, other)
    names = found["model"], found["against"]
    whose = {"site": "At its site, by cross-validation", "cohort": "In the workspace's cohort"}
    parts = [_check_table(found["checks"])]
    for where, own in found["figures"].items():
        if "reason" in own:
            parts.append(f"{whose[where]}: {own['reason']}.")
        else:
            figures = paired_table(own, "model", "against", names)
            parts.append(f"{whose[where]}, on {own['people']:,} people:\n{figures}")
    verdict = "would pass" if found["passes"] else "would be refused by"
    against = f" against {names[1]}" if names[1] else ""
    parts.append(f"{names[0]} {verdict} the gate{against}. Nothing was changed.")
    show(found, "\n\n".join(parts), as_json)
    if not found["passes"]:
        raise SystemExit(1)


@models.command()
@click.argument("ref")
@reason_option
@override_option
@json_option
def promote(ref: str, reason: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Make a version the champion, if it passes the gate."""
    from trajecta.registry import promotion
    from trajecta.registry.store import Registry

    _show_handover(promotion.promote(Registry(), ref, reason, overrides), as_json)


@models.command()
@click.argument("name")
@reason_option
@override_option
@json_option
def rollback(name: str, reason: str, overrides: tuple[str, ...], as_json: bool) -> None:
    """Restore the previous champion."""
    from trajecta.registry import promotion
    from trajecta.registry.store import Registry

    _show_handover(promotion.rollback(Registry(), name, reason, overrides), as_json)


@models.command()
@click.argument("name")
@click.option(
    "--at", "moment", metavar="TIME", type=datetime.fromisoformat,
    help="Say what was live then. ISO 8601; local time unless it has an offset or Z.",
)  # fmt: skip
@json_option
def history(name: str, moment: datetime | None, as_json: bool) -> None:
    """Who changed a model, when and why."""
    from trajecta.registry.store import Registry

    ledger = Registry().read_and_settle()
    ledger.model(name)
    if moment:
        moment = moment.astimezone()
        ledger = ledger.at(moment)
    aliases = ledger.models[name].aliases if name in ledger.models else {}
    result: dict[str, Any] = {
        "name": name,
        "at": moment and moment.isoformat(),
        "champion": aliases.get("champion"),
        "challenger": aliases.get("challenger"),
        "entries": [asdict(entry) for entry in ledger.entries_of(name)],
    }
    live = f"{name}/{result['champion']}" if result["champion"] else f"no version of {name}"
    closing = f"Live at {result['at']}: {live}" if moment else f"Live now: {live}"
    show(result, f"{entry_table(result['entries'])}\n\n{closing}", as_json)


@models.command()
@click.argument("ref")
@click.option(
    "--key", required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="An elliptic-curve private key, in PEM.",
)  # fmt: skip
@json_option
def sign(ref: str, key: Path, as_json: bool) -> None:
    """Sign a bundle in the OpenSSF model-signing format."""
    from trajecta.bundle.signing import sign_bundle
    from trajecta.registry import promotion
    from trajecta.registry.refs import is_folder
    from trajecta.registry.store import Registry

    if is_folder(ref):
        sign_bundle(Path(ref), key)
    else:
        ref = promotion.sign(Registry(), ref, key).ref
    show({"signed": ref}, f"Signed {ref}.", as_json)


@models.command()
@click.argument("ref")
@click.argument("source", required=False, type=click.Path(exists=True, path_type=Path))
@json_option
def repair(ref: str, source: Path | None, as_json: bool) -> None:
    """Mend a damaged version from an intact copy with the same digest.

    SOURCE is a backup, or a folder with a copy in it. By default, the pipeline's outputs are used.
    """
    from trajecta.audit.backup import version_in_backup
    from trajecta.registry import repair
    from trajecta.registry.refs import resolve
    from trajecta.registry.store import Registry

    registry = Registry()
    version = resolve(registry.read(), ref)
    with ExitStack() as stack:
        if source and source.is_file():
            source = stack.enter_context(version_in_backup(source, version))
        mended = repair.repair(registry, version, source)
    text = f"Mended the {' and '.join(mended)} of" if mended else "Nothing is damaged in"
    show({"model": version.ref, "mended": mended}, f"{text} {version.ref}.", as_json)


def entry_table(entries: list[dict[str, Any]]) -> str:
    """Ledger entries as a table, with any checks that were overridden."""

    def why(entry: dict[str, Any]) -> str:
        checks = entry["details"].get("checks", ())
        waived = [check["name"] for check in checks if check["result"] == "overridden"]
        return str(entry["reason"]) + f" [overrode {', '.join(waived)}]" * bool(waived)

    keys = ("number", "time", "action", "version", "alias", "who")
    return table([*keys, "reason"], ([*map(entry.get, keys), why(entry)] for entry in entries))


def paired_table(figures: dict[str, Any], new: str, old: str, names: Sequence[str] = ()) -> str:
    """The figures under the keys `new` and `old` side by side, with their paired differences."""
    rows = (
        [
            name,
            *(with_interval(figures[side][name]) for side in (new, old)),
            with_interval(figures[new].get(f"{name}_minus_{old}"), "+.4f"),
        ]
        for name in figures[old]
    )
    return table(["figure", *(names or (new, old)), "difference"], rows)


def with_interval(figure: dict[str, float | None] | None, style: str = ".3f") -> str | None:
    """An estimate with its limits, from the three as JSON has them."""
    if not figure or figure["estimate"] is None:
        return None
    estimate, low, high = (own is not None and format(own, style) for own in figure.values())
    return f"{estimate} ({low} to {high})" if low else str(estimate)


def _check_table(checks: list[dict[str, str]]) -> str:
    return table(["check", "result", ""], (list(check.values()) for check in checks))


def _show_handover(event: "Event", as_json: bool) -> None:
    checks = _check_table(event.details["checks"])
    replaced = event.details["replaced"]
    closing = f"{event.name}/{event.version} is the champion"
    closing += f", in place of version {replaced}." if replaced else "."
    show(asdict(event), f"{checks}\n\n{closing}", as_json)
