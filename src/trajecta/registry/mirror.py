"""Copying the ledger to MLflow's aliases and tags, which several writers may do at once."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from trajecta.registry.ledger import CHALLENGER, CHAMPION, Entry, Ledger

if TYPE_CHECKING:
    from mlflow import MlflowClient

TRAINED_TAG = "trajecta.trained"  # on a version, from when its number is reserved
DIGEST_TAG = "trajecta.digest"  # on a version, once the ledger has it
WITHDRAWN_TAG = "trajecta.withdrawn"
MISSING, EXISTS = "RESOURCE_DOES_NOT_EXIST", "RESOURCE_ALREADY_EXISTS"
ATTEMPTS = 4


def insist(write: Callable[..., Any], *arguments: Any, unless: str = "", **options: Any) -> Any:
    """Try `write` again if it fails, and give None if it fails with the error code `unless`.

    MLflow looks for a row before it inserts one, so the slower of two writers of that row fails.
    """
    from mlflow.exceptions import MlflowException

    for attempt in range(1, ATTEMPTS + 1):
        try:
            return write(*arguments, **options)
        except MlflowException as error:
            if error.error_code == unless:
                break
            if attempt == ATTEMPTS:
                raise
    return None


def mirror(client: "MlflowClient", ledger: Ledger, entries: list[Entry]) -> None:
    """Whatever was deleted in MLflow is passed over; `audit verify` reports it."""
    tags = [
        (entry.name, entry.version, DIGEST_TAG, entry.details["digest"])
        for entry in entries
        if entry.action == "register"
    ]
    for name, versions in (marked for entry in entries for marked in entry.marked.items()):
        tags += [(name, version, WITHDRAWN_TAG, "true") for version in versions]
    for tag in tags:
        insist(client.set_model_version_tag, *tag, unless=MISSING)
    for name in {entry.name for entry in entries if entry.name and entry.alias}:
        held = ledger.models[name].aliases
        for alias in (CHAMPION, CHALLENGER):
            if alias in held:
                insist(client.set_registered_model_alias, name, alias, held[alias], unless=MISSING)
            else:
                insist(client.delete_registered_model_alias, name, alias, unless=MISSING)
