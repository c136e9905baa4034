"""`trajecta audit`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from trajecta.cli.models import entry_table
from trajecta.cli.output import json_option, show, table

MAX_FILES = 20


@click.group()
def audit() -> None:
    """Lineage, integrity and consent."""


@audit.command()
@click.argument("target")
@click.option(
    "--log", type=click.Path(exists=True, path_type=Path),
    help="The prediction log, or a folder of logs, if not this machine's. Rotated files count.",
)  # fmt: skip
@click.option(
    "--input", "visits", type=click.Path(exists=True, path_type=Path),
    help="A visits file: say who in it, if anyone, is the prediction's input.",
)  # fmt: skip
@click.option("--diagram", is_flag=True, help="Print a Mermaid flowchart.")
@json_option
def trace(target: str, log: Path | None, visits: Path | None, diagram: bool, as_json: bool) -> None:
    """Trace a model or a prediction id to its code and data, or data to its models.

    TARGET is a REF, a prediction id, a bundle's digest, a DVC hash, or a data file or folder.
    """
    from trajecta.audit import trace as tracing
    from trajecta.registry.store import Registry

    registry = Registry()
    traced = tracing.trace(registry, target, log)
    if visits:
        traced["prediction"]["subject"] = tracing.whose_input(registry, traced, visits)
    describe = tracing.diagram if diagram else _users if "models" in traced else _lineage
    show(traced, describe(traced), as_json)


@audit.command()
@click.argument("refs", metavar="[REF]...", nargs=-1)
@click.option("--head", help="A head printed earlier, which the ledger must still start with.")
@click.option("--reproduce", is_flag=True, help="Also retrain each REF; by default, the champions.")
@json_option
def verify(refs: tuple[str, ...], head: str | None, reproduce: bool, as_json: bool) -> None:
    """Recheck the ledger, bundles, aliases and data. Exits 1 if anything was altered."""
    from trajecta.audit import verification
    from trajecta.registry.store import Registry

    if refs and not reproduce:
        raise click.UsageError("A REF goes with --reproduce. Everything else is always checked.")
    registry = Registry()
    found = verification.verify(registry, head)
    remade = []
    if reproduce and found.head:
        from trajecta.audit.reproduction import reproduce_models

        remade = reproduce_models(registry, refs)
    lines: list[str] = []
    for outcome in remade:
        line = "; ".join([f"{outcome['model']}: {outcome['finding']}", *outcome["differences"]])
        {True: lines, False: found.problems, None: found.notes}[outcome["same"]].append(f"{line}.")
    lines += [f"Note: {note}" for note in found.notes]
    lines += [f"FAILED: {problem}" for problem in found.problems]
    if not found.problems:
        lines.append(f"The ledger, bundles ({found.versions}), aliases and data agree.")
    if found.head:
        lines.append(f"Ledger head: {found.head}")
    result = {"ok": not found.problems, **asdict(found), "reproduced": remade}
    show(result, "\n".join(lines), as_json)
    if found.problems:
        raise SystemExit(1)


@audit.command()
@click.argument("subject_id", metavar="ID")
@json_option
def subject(subject_id: str, as_json: bool) -> None:
    """The data versions and models that used a person."""
    from trajecta.audit.consent import find_subject
    from trajecta.registry.store import Registry

    found = find_subject(Registry(), subject_id.strip())
    show(found, _uses(found), as_json)


@audit.command()
@click.argument("subject_id", metavar="ID")
@click.option("--reason", default="consent withdrawn", show_default=True, help="Name nobody here.")
@click.option("--unseen", is_flag=True, help="Accept an id that no stored cohort has.")
@click.option(
    "--lost-key", is_flag=True, help="Name again someone who withdrew under a key that is lost."
)
@json_option
def withdraw(subject_id: str, reason: str, unseen: bool, lost_key: bool, as_json: bool) -> None:
    """Exclude a person from every later run, mark their models, and list what to delete."""
    from trajecta.audit import consent
    from trajecta.registry.store import Registry

    found = consent.withdraw(Registry(), subject_id.strip(), reason, unseen, lost_key)
    copies = "\n".join(f"- {copy['where']}\n    {copy['removal']}" for copy in found["copies"])
    closing = (
        "Next: `trajecta run` retrains without this person. "
        f"Commit {found['commit']} and data/withdrawals-*.dvc."
    )
    if found["lost"]:
        closing = f"Withdrawals whose key is lost: {found['lost']}. Give each with --lost-key."
    show(found, f"{_uses(found)}\n\nCopies that remain:\n{copies}\n\n{closing}", as_json)


def _uses(found: dict[str, Any]) -> str:
    state = "In the current cohort." if found["in_current_cohort"] else "Not in the current cohort."
    consent = {True: " Has withdrawn consent.", None: " May have withdrawn: a key is missing."}
    parts = [state + consent.get(found["withdrawn"], "")]
    parts += [_records(found[key]) for key in ("data", "models") if found[key]]
    return "\n\n".join(parts + ["No registered model used this id."] * (not found["models"]))


def _users(traced: dict[str, Any]) -> str:
    models = [model | {"through": ", ".join(model["through"])} for model in traced["models"]]
    return _records(models) if models else f"No registered model used {traced['hash']}."


def _records(records: list[dict[str, Any]]) -> str:
    return table(list(records[0]), (list(record.values()) for record in records))


def _lineage(traced: dict[str, Any]) -> str:
    model, code, files = traced["model"], traced["code"] or {}, traced["raw_files"] or {}
    rows: list[tuple[str, object]] = []
    if prediction := traced.get("prediction"):
        rows += [("prediction", prediction["id"])]
        rows += [(key, prediction.get(key, "not in this log")) for key in ("time", "input")]
        if "subject" in prediction:
            rows += [("subject", prediction["subject"] or "nobody in that file has this input")]
    rows += [("model", model["name"]), *list(model.items())[1:], ("MLflow run", traced["run"])]
    if record := traced["recalibration"]:
        rows += [("recalibrated from", "{ref}, digest {digest}".format(**record["parent"]))]
    rows += [("git commit", code.get("commit")), ("uncommitted", code.get("uncommitted"))]
    if "packages" in code:
        rows += [
            ("trajecta", "{version}, source {source}".format(**code["trajecta"])),
            ("python", f"{code['python']} with {len(code['packages'])} packages (see --json)"),
        ]
    rows += traced["data"].items()
    parts = [table(["", ""], rows).lstrip("\n")]
    if files:
        more = f"\nand {len(files) - MAX_FILES} more (see --json)" * (len(files) > MAX_FILES)
        parts.append(table(["raw file", "hash"], list(files.items())[:MAX_FILES]) + more)
    settings = (traced["parameters"] or {}).items()
    parts.append(table(["parameters", ""], ((key, json.dumps(value)) for key, value in settings)))
    if traced["ledger"]:
        parts.append(entry_table(traced["ledger"]))
    if traced["uncommitted_change"]:
        parts.append(f"Uncommitted change:\n{traced['uncommitted_change']}")
    return "\n\n".join(parts)
