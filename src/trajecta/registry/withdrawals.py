"""Keeping people who withdrew out of every later run, without recording who they are.

A withdrawal is a token, `KEY:ID:STUDY`: a key's name and two hashes made with it. Tokens are in the
ledger and in conf/base/withdrawals.txt, on which the cohort stage depends. DVC versions the key
like the patients' data, so only those who may read that data can tell whom a token stands for.
"""

import hmac
import re
import secrets
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from hashlib import md5
from pathlib import Path
from typing import TYPE_CHECKING

from trajecta.atomic import atomic_write
from trajecta.errors import UserError
from trajecta.registry.store import Registry

if TYPE_CHECKING:
    from trajecta.arrays import Mask
    from trajecta.cohort.table import Cohort

MARKER = Path("conf/base/withdrawals.txt")
HEADER = (
    "# People who withdrew, as keyed hashes. Written by `trajecta audit withdraw`; do not edit.\n"
)
MIN_ID_LENGTH = 5
TOKEN = re.compile(r"[0-9a-f]{32}:[0-9a-f]{24}:[0-9a-f]{8}")
REPLACEMENT = re.compile(f"({TOKEN.pattern}) replaces ({TOKEN.pattern})")


class LostKeyError(UserError):
    """Without a withdrawal's key, nobody can tell whom to leave out."""


def listed_withdrawals(workspace: Path) -> dict[str, str | None]:
    """The tokens in withdrawals.txt, each with the token of a lost key that it replaces, if any."""
    marker = workspace / MARKER
    # Searching for tokens keeps both sides of a merge conflict, however an editor saved the file.
    text = marker.read_bytes().replace(b"\0", b"").decode("latin-1") if marker.exists() else ""
    return dict.fromkeys(TOKEN.findall(text)) | dict(REPLACEMENT.findall(text))


def known_withdrawals(workspace: Path) -> dict[str, str | None]:
    """Like `listed_withdrawals`, together with those in the ledger."""
    known = listed_withdrawals(workspace)
    for token, entry in Registry(workspace).read().withdrawals.items():
        known[token] = entry.details.get("replaces") or known.get(token)
    return dict(sorted(known.items()))


def sync_withdrawals(workspace: Path) -> list[str]:
    """Add the ledger's withdrawals to withdrawals.txt, where DVC sees them. Returns all tokens."""
    known = known_withdrawals(workspace)
    if known != listed_withdrawals(workspace) or not (workspace / MARKER).exists():
        lines = (f"{token} replaces {lost}" if lost else token for token, lost in known.items())
        with atomic_write(workspace / MARKER) as staged:
            staged.write_text(HEADER + "".join(f"{line}\n" for line in lines), encoding="utf-8")
    return list(known)


def lost_withdrawals(workspace: Path) -> list[str]:
    """The tokens whose key cannot be found, and which no other token has replaced."""
    known = known_withdrawals(workspace)
    in_force = sorted(set(known).difference(known.values()))
    keys = _find_keys(workspace, in_force)
    return [token for token in in_force if _key_name(token) not in keys]


def mentions(text: str, subject: str) -> bool:
    """Whether the id stands in `text`, other than inside a longer word or number."""
    if subject.lower() not in text.lower():
        return False
    return bool(re.search(rf"(?<![^\W_]){re.escape(subject)}(?![^\W_])", text, re.IGNORECASE))


def require_anonymous(paths: list[str], cohort: "Cohort") -> None:
    """Refuse a path that holds a person's id: it would reach git, MLflow and every bundle."""
    text = "\n".join(paths)
    for subject in cohort.visits["subject"].unique() if paths else ():
        own = origin(cohort.study, subject)[1]
        # A short number or a plain word in a file's name is more likely a year or a wave.
        if len(own) >= MIN_ID_LENGTH and not own.isalpha() and mentions(text, own):
            path = next(path for path in paths if mentions(path, own))
            raise UserError(
                f"parameters.cohort.sources: {path} holds a person's id, which would be recorded "
                "with every model. Name the folder that holds such files, or rename the file."
            )


def origin(studies: str, subject: str) -> tuple[str, str]:
    """A person's own study and their id there, which stay the same however studies are pooled."""
    first, *later = studies.split("+")
    prefix, _, rest = subject.partition(":")
    return (prefix, rest) if prefix in later else (first, subject)


def token_for(workspace: Path, studies: str, subject: str) -> str:
    """The person's token if they have one, or a new one."""
    tokens = sync_withdrawals(workspace)
    keys = _find_keys(workspace, tokens) or _new_key(workspace)
    study, own = origin(studies, subject)
    made = [f"{name}:{_hash(key, own)}:{_hash(key, study)[:8]}" for name, key in keys.items()]
    return next((token for token in made if token in tokens), made[0])


def withdrawn_among(
    workspace: Path, tokens: list[str], studies: str, subjects: Collection[str]
) -> set[str]:
    """Those of `subjects` whom the tokens stand for.

    A token whose study is none of `studies` is matched in all, as it may have been renamed.
    """
    withdrawn = set()
    for name, key in _required_keys(workspace, tokens).items():
        by_hash = {_hash(key, study)[:8]: study for study in studies.split("+")}
        homes: dict[str, set[str]] = {}
        for _, person, home in (token.split(":") for token in tokens if token.startswith(name)):
            homes.setdefault(person, set()).update(
                [by_hash[home]] if home in by_hash else by_hash.values()
            )
        for subject in subjects:
            study, own = origin(studies, subject)
            # An id withdrawn as `study:id` before that study was added is hashed whole.
            if study in homes.get(_hash(key, own), ()) or (
                own != subject and _hash(key, subject) in homes
            ):
                withdrawn.add(subject)
    return withdrawn


def without_withdrawn(workspace: Path, tokens: list[str], cohort: "Cohort") -> "Cohort":
    """The cohort less the people whom the tokens stand for, with that step in its flow."""
    if not tokens:
        return cohort
    subjects = cohort.visits["subject"].iloc[cohort.offsets[:-1]]
    withdrawn = withdrawn_among(workspace, tokens, cohort.study, subjects.tolist())
    return without_people(cohort, subjects.isin(withdrawn).to_numpy(), "withdrew consent")


def without_people(cohort: "Cohort", people: "Mask", why: str) -> "Cohort":
    """The cohort less the marked `people`, with that step in its flow. Itself if none is marked."""
    from trajecta.cohort.table import FlowStep

    if not people.any():
        return cohort
    staying, leaving = ~people, people.repeat(cohort.offsets[1:] - cohort.offsets[:-1])
    step = FlowStep(why, int(people.sum()), int(leaving.sum()))
    visits = cohort.visits[~leaving].reset_index(drop=True)
    for column in visits.select_dtypes("category"):  # or the id would stay among the categories
        visits[column] = visits[column].cat.remove_unused_categories()
    genotypes = cohort.genotypes
    return replace(
        cohort,
        visits=visits,
        genotypes=genotypes and replace(genotypes, counts=genotypes.counts[staying]),
        flow=(*cohort.flow, step),
    )


def copy_withdrawals(workspace: Path, other: Path) -> None:
    """Copy the withdrawals and their keys to a workspace that cannot read this one's ledger."""
    for name, key in _required_keys(workspace, sync_withdrawals(workspace)).items():
        _write_key(key_file(other, name), key)
    (other / MARKER).write_bytes((workspace / MARKER).read_bytes())


def _find_keys(workspace: Path, tokens: Iterable[str]) -> dict[str, bytes]:
    """The tokens' keys that are in data/, DVC's cache or its remote, by name (their DVC hash)."""
    keys = {}
    for name in sorted(set(map(_key_name, tokens))):
        file = key_file(workspace, name)
        if file.exists() and md5(key := file.read_bytes()).hexdigest() == name:
            keys[name] = key
            continue
        from trajecta.registry.data import open_data

        with open_data(workspace) as data, tempfile.TemporaryDirectory() as scratch:
            if data.restore(name, Path(scratch, name)):
                keys[name] = Path(scratch, name).read_bytes()
                with suppress(OSError):  # the workspace may be read-only
                    _write_key(file, keys[name])
    return keys


def key_file(workspace: Path, name: str) -> Path:
    """Where the key with that name, or the key of that token, is kept."""
    return workspace / "data" / f"withdrawals-{name[:8]}.key"


def _hash(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256")[:12].hex()


def _key_name(token: str) -> str:
    return token.partition(":")[0]


def _required_keys(workspace: Path, tokens: list[str]) -> dict[str, bytes]:
    replaced = set(listed_withdrawals(workspace).values())
    in_force = [t for t in tokens if t not in replaced or key_file(workspace, t).exists()]
    keys = _find_keys(workspace, in_force)
    if lost := [t for t in in_force if _key_name(t) not in keys and t not in replaced]:
        raise LostKeyError(
            f"People have withdrawn consent, and {key_file(Path(), lost[0])}, the key that says "
            "who, is neither here nor in the DVC remote. Copy it from a backup or from the "
            "workspace where they were withdrawn, or `dvc push` there. If it is lost for good, "
            f"name them again ({len(lost)} to go): `trajecta audit withdraw ID --lost-key`."
        )
    return keys


def _new_key(workspace: Path) -> dict[str, bytes]:
    from trajecta.registry.data import open_data

    key = secrets.token_hex(32).encode()
    name = md5(key).hexdigest()
    _write_key(key_file(workspace, name), key)
    with open_data(workspace) as data:
        data.share(key_file(workspace, name))
    return {name: key}


def _write_key(file: Path, key: bytes) -> None:
    with atomic_write(file) as staged:
        staged.write_bytes(key)
