"""Keeping people who withdrew out of every later run, without recording who they are.

A withdrawal is a token, `KEY:ID:STUDY`: a key's name and two hashes made with it. Tokens are in the
ledger and in conf/base/withdrawals.txt, on which the cohort stage depends. DVC versions the key
like the patients' data, so only those who may read that data can tell whom a token stands for.
"""

import hmac
import re
import secrets
from collections.abc import Collection
from dataclasses import replace
from hashlib import md5
from pathlib import Path
from typing import TYPE_CHECKING

from trajecta.atomic import atomic_write
from trajecta.errors import UserError
from trajecta.registry.store import Registry

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort

MARKER = Path("conf/base/withdrawals.txt")
HEADER = (
    "# People who withdrew, as keyed hashes. Written by `trajecta audit withdraw`; do not edit.\n"
)
MIN_ID_LENGTH = 5
TOKEN = re.compile(r"[0-9a-f]{32}:[0-9a-f]{24}:[0-9a-f]{8}")


def sync_withdrawals(workspace: Path) -> list[str]:
    """Add the ledger's withdrawals to the marker file, so that DVC sees them. Returns them all."""
    marker = workspace / MARKER
    text = marker.read_text(encoding="utf-8") if marker.exists() else ""
    listed = set(TOKEN.findall(text))  # which also keeps both sides of a merge conflict
    tokens = sorted(listed.union(Registry(workspace).read().withdrawals))
    if len(tokens) > len(listed) or not text:
        with atomic_write(marker) as staged:
            staged.write_text(HEADER + "".join(f"{token}\n" for token in tokens), encoding="utf-8")
    return tokens


def mentions(text: str, subject: str) -> bool:
    """Whether the id stands in `text`, other than inside a longer word or number."""
    if subject.lower() not in text.lower():
        return False
    return bool(re.search(rf"(?<![^\W_]){re.escape(subject)}(?![^\W_])", text, re.IGNORECASE))


def require_anonymous(paths: list[str], cohort: "Cohort") -> None:
    """Paths in the parameters reach git, MLflow and every bundle, so none may hold an id."""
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
    keys = _keys(workspace, tokens) or _new_key(workspace)
    study, own = origin(studies, subject)
    made = [f"{name}:{_hash(key, own)}:{_hash(key, study)[:8]}" for name, key in keys.items()]
    return next((token for token in made if token in tokens), made[0])


def withdrawn_among(
    workspace: Path, tokens: list[str], studies: str, subjects: Collection[str]
) -> set[str]:
    """An id whose study is none of `studies` is matched in all: it may have been renamed."""
    withdrawn = set()
    for name, key in _keys(workspace, tokens).items():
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
    from trajecta.cohort.table import FlowStep

    if not tokens:
        return cohort
    subjects = cohort.visits["subject"]
    leaving = subjects.isin(
        withdrawn_among(workspace, tokens, cohort.study, subjects.unique())
    ).to_numpy()
    if not leaving.any():
        return cohort
    staying = ~leaving[cohort.offsets[:-1]]
    step = FlowStep("withdrew consent", int((~staying).sum()), int(leaving.sum()))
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
    """Make them hold in another workspace, which has no access to this one's ledger."""
    for name, key in _keys(workspace, sync_withdrawals(workspace)).items():
        _key_file(other, name).write_bytes(key)
    (other / MARKER).write_bytes((workspace / MARKER).read_bytes())


def _hash(key: bytes, text: str) -> str:
    return hmac.digest(key, text.encode(), "sha256")[:12].hex()


def _key_file(workspace: Path, name: str) -> Path:
    return workspace / "data" / f"withdrawals-{name[:8]}.key"


def _keys(workspace: Path, tokens: list[str]) -> dict[str, bytes]:
    """By name, which is the key file's DVC hash."""
    keys = {}
    for name in sorted({token.partition(":")[0] for token in tokens}):
        file = _key_file(workspace, name)
        if not (file.exists() and md5(file.read_bytes()).hexdigest() == name):
            from trajecta.registry.data import open_data

            with open_data(workspace) as data:
                if not data.restore(name, file):
                    raise UserError(
                        f"People have withdrawn consent, and {file.relative_to(workspace)}, "
                        "the key that says who, is neither here nor in the DVC remote. Copy it "
                        "from the workspace where they were withdrawn, or `dvc push` there."
                    )
        keys[name] = file.read_bytes()
    return keys


def _new_key(workspace: Path) -> dict[str, bytes]:
    from trajecta.registry.data import open_data

    key = secrets.token_hex(32).encode()
    name = md5(key).hexdigest()
    file = _key_file(workspace, name)
    file.write_bytes(key)
    with open_data(workspace) as data:
        data.share(file)
    return {name: key}
