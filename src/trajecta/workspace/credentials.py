"""Credentials for catalog entries: finding them, and keeping them out of everything else."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from kedro.config import MissingConfigException, OmegaConfigLoader
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from trajecta.errors import UserError
from trajecta.locations import home_workspace

FILE = "conf/local/credentials.yml"
PASSWORD_IN_URL = re.compile(r"://[^/:\s]*:(\S+)@")
RELATIVE_SQLITE = re.compile(r"^(sqlite[+\w]*:///)(?![/:]|file:)")
MIN_SECRET_LENGTH = 4  # shorter values are flags and counts, and hiding them garbles a message


class ConfigLoader(OmegaConfigLoader):
    """Kedro's loader, except that only a stage that reads a table needs that table's credentials.

    Kedro wants them for every stage, also in the copies where experiments and reproductions run.
    """

    def __getitem__(self, key: str) -> dict[str, Any]:
        if key != "credentials":
            return super().__getitem__(key)
        names = (name for name in _values(self["catalog"], "credentials") if isinstance(name, str))
        found = read_credentials(Path(self.conf_source).parent, self.env or "local")
        return {name: {} for name in names} | found


def read_credentials(workspace: Path, environment: str = "local") -> dict[str, Any]:
    """The credentials by name. A relative SQLite path is taken from the home workspace."""
    home = home_workspace(workspace).absolute()
    loader = OmegaConfigLoader(home / "conf", base_env="base", default_run_env=environment)
    try:
        credentials = loader["credentials"]
    except MissingConfigException:
        return {}
    except (YAMLError, OmegaConfBaseException, ValueError):  # these quote the file
        raise UserError(
            f"{FILE} is not valid YAML, or names an environment variable that is not set."
        ) from None
    for entry in credentials.values():
        if isinstance(entry, dict) and isinstance(entry.get("con"), str):
            entry["con"] = RELATIVE_SQLITE.sub(lambda start: f"{start[1]}{home}/", entry["con"])
    return credentials


def require_named_credentials(catalog: dict[str, Any]) -> None:
    """Refuse credentials written in the catalog itself, which goes to git and to MLflow."""
    for name, entry in catalog.items():
        is_inline = any(isinstance(found, dict) for found in _values(entry, "credentials"))
        if is_inline or any(map(PASSWORD_IN_URL.search, _texts(entry))):
            raise UserError(
                f"The catalog entry {name} holds credentials, which would be recorded with every "
                f"model. Move them to {FILE} under a name, and write `credentials: NAME` there."
            )


def require_credentials(workspace: Path, catalog: dict[str, Any], environment: str) -> None:
    """Refuse the entries of `catalog` whose credentials are not on this machine."""
    known = read_credentials(workspace, environment)
    for name, entry in catalog.items():
        for wanted in _values(entry, "credentials"):
            if wanted and wanted not in known:
                raise UserError(f"{name} needs the credentials {wanted}. Add them to {FILE}.")


def dataset_failure(error: Exception, credentials: dict[str, Any]) -> UserError:
    """Why a data set failed, with each of the credentials, and each password in one, as `***`."""
    if isinstance(error.__cause__, UserError):  # Kedro wraps what a data set raises
        return error.__cause__
    message = str(error).strip()
    secrets = set(_texts(credentials))
    passwords = [found for text in secrets for found in PASSWORD_IN_URL.findall(text)]
    secrets = {text for text in secrets if len(text) >= MIN_SECRET_LENGTH}
    # An unescaped @ or / makes a driver take part of a password for the host, and quote that.
    pieces = [piece for password in passwords for piece in re.split(r"[@/:]", password) if piece]
    secrets.update(passwords, map(unquote, passwords), pieces)
    for secret in sorted(secrets, key=len, reverse=True):
        message = message.replace(secret, "***")
    return UserError(message)


def _values(nested: Any, key: str) -> Iterator[Any]:
    for name, value in nested.items() if isinstance(nested, dict) else ():
        yield from [value] if name == key else _values(value, key)


def _texts(nested: Any) -> Iterator[str]:
    if isinstance(nested, dict | list):
        for value in nested.values() if isinstance(nested, dict) else nested:
            yield from _texts(value)
    elif nested is not None and not isinstance(nested, bool):
        yield str(nested)
