"""Keeping people who withdrew out of every later run, without recording who they are.

A withdrawal is a token, `KEY:HMAC`: a keyed hash of the id. Tokens are in the ledger and in
conf/base/withdrawals.txt, on which the cohort stage depends. The key is versioned by DVC like the
patients' data, so only those who may read that data can tell whom a token stands for.
"""

import hmac
import re
import secrets
from collections.abc import Iterable
from dataclasses import replace
from hashlib import md5
from pathlib import Path
from typing import TYPE_CHECKING

from trajecta.errors import UserError
from trajecta.registry.store import Registry

if TYPE_CHECKING:
    from trajecta.cohort.table import Cohort

MARKER = Path("conf/base/withdrawals.txt")
HEADER = (
    "# People who withdrew, as keyed hashes. Written by `trajecta audit withdraw`; do not edit.\n"
)
TOKEN = re.compile(r"[0-9a-f]{32}:[0-9a-f]{24}")


def sync_withdrawals(workspace: Path) -> list[str]:
    """Add the ledger's withdrawals to the marker file, so that DVC sees them. Returns them all."""
    marker = workspace / MARKER
    text = marker.read_text(encoding="utf-8") if marker.exists() else ""
    listed = set(TOKEN.findall(text))  # which also keeps both sides of a merge conflict
    tokens = sorted(listed.union(Registry(workspace).read().withdrawals))
    if len(tokens) > len(listed) or not text:
        staged = marker.with_name(f".{marker.name}.{secrets.token_hex(4)}")
        staged.write_text(HEADER + "".join(f"{token}\n" for token in tokens), encoding="utf-8")
        staged.replace(marker)
    return tokens


def token_for(workspace: Path, subject: str) -> str:
    """The person's token if they have one, or a new one."""
    tokens = sync_withdrawals(workspace)
    keys = _keys(workspace, tokens) or _new_key(workspace)
    candidates = [_token(name, key, subject) for name, key in keys.items()]
    return next((token for token in candidates if token in tokens), candidates[0])


def withdrawn_among(workspace: Path, tokens: list[str], subjects: Iterable[str]) -> set[str]:
    keys, known = _keys(workspace, tokens), set(tokens)
    return {
        subject
        for subject in subjects
        if any(_token(name, key, subject) in known for name, key in keys.items())
    }


def without_withdrawn(workspace: Path, tokens: list[str], cohort: "Cohort") -> "Cohort":
    from trajecta.cohort.table import FlowStep

    if not tokens:
        return cohort
    subjects = cohort.visits["subject"]
    leaving = subjects.isin(withdrawn_among(workspace, tokens, subjects.unique())).to_numpy()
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


def _token(name: str, key: bytes, subject: str) -> str:
    return f"{name}:{hmac.digest(key, subject.encode(), 'sha256')[:12].hex()}"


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
                        f"People have withdrawn consent, and {file.relative_to(workspace)}, the "
                        "key that says who, is neither here nor in the DVC remote. Copy it from the "
                        "workspace where `trajecta audit withdraw` was run, or `dvc push` there."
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
