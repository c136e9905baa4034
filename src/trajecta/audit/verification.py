"""Rechecking the ledger, the bundles, MLflow's aliases and the data against their hashes."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from trajecta.audit.logs import log_files, logged_models
from trajecta.bundle.signing import SIGNATURE
from trajecta.bundle.store import MANIFEST, DamagedBundleError
from trajecta.errors import UserError, first_few
from trajecta.inference.prediction_log import log_path
from trajecta.registry.consent import withdrawal_notice
from trajecta.registry.data_sets import COHORT, REGISTERED_FROM, SITE, SOURCES, data_paths
from trajecta.registry.ledger import CHALLENGER, CHAMPION, DamagedLedgerError, Ledger, Version
from trajecta.registry.mirror import DIGEST_TAG, TRAINED_TAG, all_pages
from trajecta.registry.mlflow_models import model_files
from trajecta.registry.refs import DeletedBundleError, stored
from trajecta.registry.repair import companions, hash_of
from trajecta.registry.runs import PATCH
from trajecta.registry.store import Registry, inputs_of
from trajecta.registry.withdrawals import MARKER, key_file, lost_withdrawals

if TYPE_CHECKING:
    from mlflow.entities import Run

    from trajecta.registry.data import DataVersions


@dataclass
class Audit:
    head: str | None = None
    versions: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what could not be checked, or needs care


def verify(registry: Registry, earlier_head: str | None = None) -> Audit:
    """Recheck everything that has a recorded hash. The workspace is only read."""
    if earlier_head and not re.fullmatch(r"\d+:.*", earlier_head):
        raise UserError(
            f"--head takes NUMBER:HASH, as `audit verify` prints it, not {earlier_head!r}."
        )
    try:
        with registry.snapshot() as copy:
            return _verify(copy, earlier_head)
    except DamagedLedgerError as error:
        note = "Nothing else was checked, as the ledger holds the hashes."
        return Audit(problems=[str(error)], notes=[note])


def verify_versions(registry: Registry, ledger: Ledger) -> Audit:
    """The quick part of `verify`: each version's bundle, card and signature against the ledger."""
    audit = Audit(ledger.head, len(ledger.versions))
    for version in ledger.versions:
        _check_version(audit, registry, ledger, version)
    return audit


def _verify(registry: Registry, earlier_head: str | None) -> Audit:
    from trajecta.registry.data import open_data

    ledger, runs = registry.settle(), registry.runs()
    audit = verify_versions(registry, ledger)
    if earlier_head and not ledger.starts_with(earlier_head):
        audit.problems.append(
            f"The ledger no longer starts with head {earlier_head}: an entry up to that one was "
            "dropped or rewritten."
        )
    _check_consent(audit, registry, ledger)
    _check_completeness(audit, registry, ledger, runs)
    _check_mlflow(audit, registry, ledger)
    with open_data(registry.workspace) as data:
        _check_stored_data(audit, ledger, data)
        _check_workspace(audit, registry, data, runs)
    return audit


def _check_version(audit: Audit, registry: Registry, ledger: Ledger, version: Version) -> None:
    try:
        with stored(registry, version) as (folder, bundle):
            added = {file.name for file in folder.iterdir()} - {*bundle.files, MANIFEST, SIGNATURE}
    except DamagedBundleError as error:
        is_advised = version.withdrawals and ledger.standing(version)["alias"] != CHAMPION
        is_expected = is_advised and isinstance(error, DeletedBundleError)
        (audit.notes if is_expected else audit.problems).append(str(error))
        return
    audit.problems += [f"{version.ref}: {name} was added to its bundle." for name in sorted(added)]
    patch = PATCH, bundle.manifest.lineage["code"].get("uncommitted")
    for name, expected in (*companions(version).values(), *model_files(version), patch):
        with registry.fetched(version.run, name) as file:
            found = hash_of(file)
        # A bundle brought from another registry has left its patch there.
        if found is None and name == PATCH and expected:
            audit.notes.append(f"{version.ref}: its uncommitted change is not in this registry.")
        elif found != expected:
            audit.problems.append(f"{version.ref}: {name} is not as the ledger records it.")


def _check_consent(audit: Audit, registry: Registry, ledger: Ledger) -> None:
    marked = [v for v in ledger.versions if withdrawal_notice(registry, ledger, v)]
    audit.notes += [
        f"{version.ref} is live, and used someone who has withdrawn consent."
        for version in marked
        if ledger.standing(version)["alias"] == CHAMPION
    ]
    if unmarked := [version.ref for version in marked if not version.withdrawals]:
        audit.problems.append(
            f"{MARKER} lists a withdrawal that the ledger lacks, and it concerns "
            f"{first_few(unmarked)}. The registry is older than the workspace; `trajecta run` "
            "records the withdrawal."
        )
    if lost := lost_withdrawals(registry.workspace):
        audit.notes.append(f"{key_file(Path(), lost[0])} is missing, and `trajecta run` needs it.")


def _check_completeness(
    audit: Audit, registry: Registry, ledger: Ledger, runs: list["Run"]
) -> None:
    """A ledger that was emptied or replaced is consistent in itself; what lies beside it is not."""
    if orphans := _unknown_runs(registry, runs):
        audit.problems.append(
            f"{first_few([str(folder.relative_to(registry.workspace)) for folder in orphans])} "
            "came from runs that the registry does not know, so its database was lost or replaced. "
            "Restore the newest backup or, to accept the loss, move those folders elsewhere."
        )
    known = {version.digest for version in ledger.versions}
    for file in log_files(log_path()):
        try:
            unknown = sorted(ref for key, ref in logged_models(file).items() if key not in known)
        except UserError as error:
            audit.notes.append(str(error))
            continue
        if unknown:  # beside other entries, they may be another registry's exports
            (audit.notes if ledger.versions else audit.problems).append(
                f"{file} has predictions by {first_few(unknown)}, whose digest the ledger lacks, "
                "so they cannot be traced here."
            )
    if not ledger.versions and any(data_paths(registry.workspace)["leaderboards"].glob("*")):
        audit.problems.append(
            "The ledger has no versions, yet the workspace holds trained models. Restore a "
            "backup, set MLFLOW_TRACKING_URI to their registry, or register them: `trajecta run`."
        )
    elif not ledger.versions:
        audit.notes.append("The ledger is empty: nothing was registered here, or it was replaced.")


def _unknown_runs(registry: Registry, runs: list["Run"]) -> list[Path]:
    """The folders of models under .trajecta/artifacts that belong to none of `runs`."""
    if not registry.embedded:
        return []
    known = {run.info.run_id for run in runs}
    folders = (found.parents[1] for found in registry.embedded.artifacts.glob("*/artifacts/models"))
    return sorted(folder for folder in folders if folder.name not in known)


def _check_mlflow(audit: Audit, registry: Registry, ledger: Ledger) -> None:
    with registry.mlflow() as client:
        aliases = {m.name: m.aliases for m in all_pages(client.search_registered_models)}
        held = {f"{v.name}/{v.version}": v for v in all_pages(client.search_model_versions)}
    for name, model in ledger.models.items():
        for alias in (CHAMPION, CHALLENGER):
            found, expected = aliases.get(name, {}).get(alias), model.aliases.get(alias)
            if str(found) != str(expected):
                audit.problems.append(
                    f"The alias {name}@{alias} was moved outside the ledger: MLflow has version "
                    f"{found or 'none'}, and the ledger {expected or 'none'}."
                )
    for version in ledger.versions:
        if not (copy := held.pop(version.ref, None)):
            audit.problems.append(f"{version.ref} is in the ledger, and was deleted from MLflow.")
        elif (copy.run_id, copy.tags.get(DIGEST_TAG)) != (version.run, version.digest):
            audit.problems.append(f"{version.ref} has another run or digest in MLflow.")
    for ref, copy in held.items():
        if TRAINED_TAG in copy.tags and DIGEST_TAG not in copy.tags:
            audit.notes.append(f"{ref} is a number reserved by an unfinished registration.")
        elif DIGEST_TAG in copy.tags or copy.name in ledger.models:
            audit.problems.append(f"{ref} is in MLflow, and the ledger has no entry for it.")


def _check_stored_data(audit: Audit, ledger: Ledger, data: "DataVersions") -> None:
    users: dict[tuple[str, str], list[str]] = {}
    for version in ledger.versions:
        for name_and_hash in version.data.items():
            users.setdefault(name_and_hash, []).append(version.ref)
    checked: set[str] = set()
    for (name, digest), refs in users.items():
        what = f"{name} {digest} (used by {', '.join(refs)})"
        parts = {"": digest} | (data.files(digest) or {})
        absent = [held for held in parts.values() if not data.cached(held).exists()]
        if absent and name in (*SOURCES, COHORT, SITE):
            audit.notes.append(f"{what} is not in this DVC cache, so it was not checked.")
        for file, held in parts.items():
            if held not in checked and held not in absent and not data.is_intact(held):
                audit.problems.append(
                    f"{file or 'The listing'} of {what} has changed in DVC's cache."
                )
            checked.add(held)


def _check_workspace(
    audit: Audit, registry: Registry, data: "DataVersions", runs: list["Run"]
) -> None:
    recorded = data.recorded()
    # A plain `kedro run` leaves its hashes with the MLflow run, and nothing in dvc.lock.
    logged = [used.dataset for run in runs for used in inputs_of(run)]
    paths = data_paths(registry.workspace)
    for name in REGISTERED_FROM:
        path = paths[name]
        known = [*filter(None, [recorded.get(path)]), *(d.digest for d in logged if d.name == name)]
        where = path.relative_to(registry.workspace)
        if known and not path.exists():
            audit.notes.append(f"{where} is not in this workspace, so it was not checked.")
        elif known and data.hash_now(path) not in known:
            before, now = data.files(known[0]), data.present(path)
            files = [""] if before is None else sorted(before.keys() | now.keys())
            audit.problems += [
                f"{Path(where, file)} has changed since it was last versioned."
                for file in files
                if before is None or before.get(file) != now.get(file)
            ]
