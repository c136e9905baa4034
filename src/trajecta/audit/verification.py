"""Rechecking the ledger, the bundles, MLflow's aliases and the data against their hashes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from trajecta.bundle.signing import SIGNATURE
from trajecta.bundle.store import MANIFEST
from trajecta.errors import UserError
from trajecta.registry.data import DataVersions, open_data
from trajecta.registry.data_sets import COHORT, RAW, REGISTERED_FROM, data_paths
from trajecta.registry.ledger import CHALLENGER, CHAMPION, DamagedLedgerError, Ledger, Version
from trajecta.registry.mirror import DIGEST_TAG, TRAINED_TAG
from trajecta.registry.refs import stored
from trajecta.registry.runs import PATCH
from trajecta.registry.store import Registry


@dataclass
class Audit:
    head: str | None = None
    versions: int = 0
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what could not be checked, or needs care


def verify(registry: Registry, earlier_head: str | None = None) -> Audit:
    audit = Audit()
    try:
        ledger = registry.settle()
    except DamagedLedgerError as error:
        audit.problems.append(str(error))
        audit.notes.append("Nothing else was checked, as the ledger holds the hashes.")
        return audit
    audit.head, audit.versions = ledger.head, len(ledger.versions)
    if not ledger.entries:
        audit.notes.append("The ledger is empty: nothing was registered here, or it was replaced.")
    if earlier_head:
        _check_head(audit, ledger, earlier_head)
    for version in ledger.versions:
        _check_version(audit, registry, ledger, version)
    _check_mlflow(audit, registry, ledger)
    with open_data(registry.workspace) as data:
        _check_stored_data(audit, ledger, data)
        _check_workspace(audit, registry, data)
    return audit


def _check_head(audit: Audit, ledger: Ledger, head: str) -> None:
    number, colon, _ = head.partition(":")
    if not (colon and number.isdecimal()):
        raise UserError(f"--head takes NUMBER:HASH, as `audit verify` prints it, not {head!r}.")
    if Ledger(ledger.entries[: int(number)]).head != head:
        audit.problems.append(
            f"The ledger no longer starts with head {head}: an entry up to number {number} was "
            "dropped or rewritten."
        )


def _check_version(audit: Audit, registry: Registry, ledger: Ledger, version: Version) -> None:
    alias = ledger.models[version.name].alias_of(version.version)
    path = version.path
    if version.withdrawals and alias == CHAMPION:
        audit.notes.append(f"{version.ref} is live, and used someone who has withdrawn consent.")
    elif version.withdrawals:
        with registry.fetched(version.run, path) as folder:
            if not folder.exists():
                audit.notes.append(f"{version.ref} was deleted after a withdrawal of consent.")
                return
    try:
        with stored(registry, version) as (folder, bundle):
            added = {file.name for file in folder.iterdir()} - {*bundle.files, MANIFEST, SIGNATURE}
    except UserError as error:
        audit.problems.append(str(error))
        return
    audit.problems += [f"{version.ref}: {name} was added to its bundle." for name in sorted(added)]
    beside = {
        f"{path}/{SIGNATURE}": version.signature,
        f"{path}.md": version.card,
        # A bundle brought from another registry has left its patch there.
        PATCH: bundle.manifest.lineage["code"].get("uncommitted"),
    }
    for name, expected in beside.items():
        with registry.fetched(version.run, name) as file:
            found = sha256(file.read_bytes()).hexdigest() if file.exists() else None
        if found is None and name == PATCH and expected:
            audit.notes.append(f"{version.ref}: its uncommitted change is not in this registry.")
        elif found != expected:
            audit.problems.append(f"{version.ref}: {name} is not as the ledger records it.")


def _check_mlflow(audit: Audit, registry: Registry, ledger: Ledger) -> None:
    with registry.mlflow() as client:
        aliases = {model.name: model.aliases for model in _all(client.search_registered_models)}
        held = {f"{v.name}/{v.version}": v for v in _all(client.search_model_versions)}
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


def _check_stored_data(audit: Audit, ledger: Ledger, data: DataVersions) -> None:
    users: dict[tuple[str, str], list[str]] = {}
    for version in ledger.versions:
        for name_and_hash in version.data.items():
            users.setdefault(name_and_hash, []).append(version.ref)
    checked: set[str] = set()
    for (name, digest), refs in users.items():
        what = f"{name} {digest} (used by {', '.join(refs)})"
        parts = {"": digest} | (data.files(digest) or {})
        absent = [held for held in parts.values() if not data.cached(held).exists()]
        if absent and name in (RAW, COHORT):
            audit.notes.append(f"{what} is not in this DVC cache, so it was not checked.")
        for file, held in parts.items():
            if held not in checked and held not in absent and not data.is_intact(held):
                audit.problems.append(
                    f"{file or 'The listing'} of {what} has changed in DVC's cache."
                )
            checked.add(held)


def _check_workspace(audit: Audit, registry: Registry, data: DataVersions) -> None:
    recorded, logged = data.recorded(), _logged_hashes(registry)
    paths = data_paths(registry.workspace)
    for name in REGISTERED_FROM:
        path = paths[name]
        known = [*filter(None, [recorded.get(path)]), *logged.get(name, ())]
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


def _logged_hashes(registry: Registry) -> dict[str, list[str]]:
    """By data set, newest first. A plain `kedro run` leaves these, and nothing in dvc.lock."""
    hashes: dict[str, list[str]] = {}
    if registry.read().entries:
        with registry.mlflow() as client:
            for run in _all(client.search_runs, [registry.experiment.experiment_id]):
                for used in run.inputs.dataset_inputs:
                    hashes.setdefault(used.dataset.name, []).append(used.dataset.digest)
    return hashes


def _all(search: Callable[..., Any], *arguments: object) -> Iterator[Any]:
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))
