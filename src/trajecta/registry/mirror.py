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


def with_retries(
    write: Callable[..., Any], *arguments: Any, unless: str = "", **options: Any
) -> Any:
    """Try `write` again if it fails, and give None if it fails with the error code `unless`.

    MLflow looks for a row before it inserts one, so the slower of two writers of that row fails.
    """
    from mlflow.exceptions import MlflowException
    from tenacity import Retrying, retry_if_exception, stop_after_attempt

    def is_worth_retrying(error: BaseException) -> bool:
        return isinstance(error, MlflowException) and error.error_code != unless

    retrying = Retrying(
        stop=stop_after_attempt(ATTEMPTS), retry=retry_if_exception(is_worth_retrying), reraise=True
    )
    try:
        return retrying(write, *arguments, **options)
    except MlflowException as error:
        if error.error_code != unless:
            raise
        return None


def all_pages(search: Callable[..., Any], *arguments: object) -> list[Any]:
    """Every result of one of MLflow's paged searches."""
    found = list(page := search(*arguments))
    while page.token:
        found += (page := search(*arguments, page_token=page.token))
    return found


def mirror(client: "MlflowClient", ledger: Ledger, entries: list[Entry]) -> None:
    """Set the tags and aliases that `entries` changed, skipping what was deleted in MLflow."""
    tags = [
        (entry.name, entry.version, DIGEST_TAG, entry.details["digest"])
        for entry in entries
        if entry.action == "register"
    ]
    for name, versions in (marked for entry in entries for marked in entry.marked.items()):
        tags += [(name, version, WITHDRAWN_TAG, "true") for version in versions]
    for tag in tags:
        with_retries(client.set_model_version_tag, *tag, unless=MISSING)
    for name in {entry.name for entry in entries if entry.name and entry.alias}:
        held = ledger.models[name].aliases
        for alias in (CHAMPION, CHALLENGER):
            if alias in held:
                with_retries(
                    client.set_registered_model_alias, name, alias, held[alias], unless=MISSING
                )
            else:
                with_retries(client.delete_registered_model_alias, name, alias, unless=MISSING)
