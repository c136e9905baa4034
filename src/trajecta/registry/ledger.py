"""The ledger: a hash chain of entries, and the models and versions that they describe.

It alone says which versions exist and which are live. MLflow's aliases are a copy of it.
"""

import json
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

from trajecta.errors import UserError, unknown_name

FORMAT_VERSION = 1
MAX_ENTRY_LENGTH = 6000  # MLflow silently cuts a longer value
CHAMPION, CHALLENGER = "champion", "challenger"


class DamagedLedgerError(UserError):
    """A ledger in which an entry was changed or dropped."""


@dataclass(frozen=True)
class Event:
    action: str  # register, nominate, promote, rollback, sign, repair or withdraw
    reason: str
    name: str | None = None
    version: str | None = None
    alias: str | None = None  # the alias that the version takes
    details: dict[str, Any] = field(default_factory=dict)

    @property
    def marked(self) -> dict[str, list[str]]:
        """For a withdrawal: the versions that used the person, by model."""
        return dict(self.details.get("models", {}))


@dataclass(frozen=True, kw_only=True)
class Entry(Event):
    number: int
    time: str  # ISO 8601, in UTC
    who: str
    previous: str  # the hash of the entry before
    hash: str = ""  # SHA-256 of this entry's text with an empty hash
    format_version: int = FORMAT_VERSION

    @property
    def text(self) -> str:
        return json.dumps(asdict(self), sort_keys=True, separators=(",", ":"), ensure_ascii=False)

    def sealed(self) -> "Entry":
        """This entry with its `hash` filled in."""
        return replace(self, hash=sha256(replace(self, hash="").text.encode()).hexdigest())


@dataclass
class Version:
    name: str
    version: str
    registered: str  # the time
    kind: str
    digest: str  # of the bundle as stored
    trained: str  # its digest before the registry added a version and the run's lineage
    run: str
    path: str  # of its folder, among that run's artifacts
    data: dict[str, str]  # DVC hashes, by data set
    card: str | None  # SHA-256 of the model card
    withdrawals: list[int]  # the entries in which people whom it used withdrew
    summary: dict[str, Any] = field(default_factory=dict)  # so that a list needs no bundles
    signature: str | None = None  # SHA-256 of the signature file
    mlflow_files: dict[str, str] = field(default_factory=dict)  # SHA-256 of MLmodel and the like

    @property
    def ref(self) -> str:
        return f"{self.name}/{self.version}"


@dataclass
class Model:
    versions: dict[str, Version] = field(default_factory=dict)
    champions: list[str] = field(default_factory=list)  # the last is live; a rollback drops it
    challenger: str | None = None

    @property
    def aliases(self) -> dict[str, str]:
        held = {CHAMPION: self.champions and self.champions[-1], CHALLENGER: self.challenger}
        return {alias: version for alias, version in held.items() if isinstance(version, str)}

    @property
    def champion(self) -> Version | None:
        return self.versions[self.champions[-1]] if self.champions else None

    def alias_of(self, version: str) -> str | None:
        """`champion`, `challenger` or None, for a version's number."""
        return next((alias for alias, held in self.aliases.items() if held == version), None)


class Ledger:
    """Checked entries, with the models and withdrawals that result from them."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self.models: dict[str, Model] = {}
        self.withdrawals: dict[str, Entry] = {}  # by the person's token
        for entry in entries:
            try:
                self._apply(entry)
            except (LookupError, TypeError, AssertionError):
                raise DamagedLedgerError(
                    f"Ledger entry {entry.number} does not follow from those before it."
                ) from None

    @classmethod
    def parse(cls, texts: Mapping[str, str], settled: int = 0) -> "Ledger":
        """Check and read the entries' texts, by key. At least `settled` entries must exist."""
        entries: list[Entry] = []
        for number in range(1, max(len(texts), settled) + 1):
            if key_of(number) not in texts:
                raise DamagedLedgerError(f"Ledger entry {number} is missing.")
            entry = _parse_entry(number, texts[key_of(number)])
            if entries and entry.previous != entries[-1].hash:
                raise DamagedLedgerError(
                    f"Ledger entry {number - 1} is not the one that entry {number} followed."
                )
            entries.append(entry)
        return cls(entries)

    @property
    def head(self) -> str:
        """`NUMBER:HASH` of the last entry, which vouches for every entry before it."""
        return f"{len(self.entries)}:{self.entries[-1].hash}" if self.entries else "0:"

    @property
    def versions(self) -> list[Version]:
        return [version for model in self.models.values() for version in model.versions.values()]

    def starts_with(self, head: str) -> bool:
        """Whether this ledger continues one whose `head` was that."""
        return Ledger(self.entries[: int(head.partition(":")[0])]).head == head

    def with_digest(self, start: str) -> Version | None:
        """The version whose digest, as stored or as trained, starts with `start`."""
        found = (
            v for v in self.versions if any(d.startswith(start) for d in (v.digest, v.trained))
        )
        return next(found, None)

    def model(self, name: str) -> Model:
        """The model of that name, or an error that suggests the nearest name."""
        if not self.models:
            raise UserError(f"There is no model {name!r}: none is registered. Use `trajecta run`.")
        if name not in self.models:
            raise unknown_name("model", name, self.models)
        return self.models[name]

    def standing(self, version: Version) -> dict[str, Any]:
        """The version's name, number and present alias."""
        alias = self.models[version.name].alias_of(version.version)
        return {"name": version.name, "version": version.version, "alias": alias}

    def entries_of(self, name: str) -> list[Entry]:
        """The entries that concern a model, withdrawals included."""
        return [entry for entry in self.entries if entry.name == name or name in entry.marked]

    def at(self, moment: datetime) -> "Ledger":
        """The ledger as it was at that time."""
        return Ledger([e for e in self.entries if datetime.fromisoformat(e.time) <= moment])

    def following(self, event: Event, who: str) -> Entry:
        """The entry that would record `event` next."""
        last = self.entries[-1] if self.entries else None
        # On one line and printable, so that a reason cannot pass for other entries on a terminal.
        reason = "".join(filter(str.isprintable, " ".join(event.reason.split())))
        now = datetime.now(UTC).isoformat(timespec="microseconds")
        entry = Entry(
            **asdict(replace(event, reason=reason)),
            number=len(self.entries) + 1,
            time=max(now, last.time) if last else now,  # machines' clocks differ
            who=who,
            previous=last.hash if last else "",
        ).sealed()
        if len(entry.text) > MAX_ENTRY_LENGTH:
            raise UserError(
                f"A ledger entry holds {MAX_ENTRY_LENGTH:,} characters, and this one needs "
                f"{len(entry.text):,}. Give a shorter reason."
            )
        return entry

    def _apply(self, entry: Entry) -> None:
        if entry.action == "withdraw":
            self.withdrawals[entry.details["token"]] = entry
            for name, versions in entry.marked.items():
                for version in versions:
                    self.models[name].versions[version].withdrawals.append(entry.number)
            return
        assert entry.name
        assert entry.version
        model = self.models.setdefault(entry.name, Model())
        if entry.action == "register":
            details = deepcopy(entry.details)  # a later withdrawal adds to the version's list
            model.versions[entry.version] = Version(
                entry.name, entry.version, entry.time, **details
            )
        elif entry.action == "sign":
            model.versions[entry.version].signature = entry.details["signature"]
        if entry.action == "rollback":
            model.champions.pop()
        elif entry.alias == CHAMPION:
            model.champions.append(entry.version)
        elif entry.alias == CHALLENGER:
            model.challenger = entry.version
        if entry.alias == CHAMPION and model.challenger == entry.version:
            model.challenger = None


def key_of(number: int) -> str:
    """The name of the MLflow parameter that holds entry `number`."""
    return f"{number:08}"


def _parse_entry(number: int, text: str) -> Entry:
    altered = DamagedLedgerError(f"Ledger entry {number} has been altered.")
    try:
        fields = json.loads(text)
        if fields["format_version"] != FORMAT_VERSION:
            altered = DamagedLedgerError(
                f"Ledger entry {number} is of format {fields['format_version']}, and this release "
                f"reads format {FORMAT_VERSION}. It was altered, or you need to upgrade Trajecta."
            )
        entry = Entry(**fields | {"format_version": FORMAT_VERSION})
    except (ValueError, KeyError, TypeError):
        raise altered from None
    if entry.sealed().text != text or entry.number != number:
        raise altered
    return entry
