import json
from dataclasses import replace
from hashlib import sha256

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajecta.errors import UserError
from trajecta.registry.ledger import DamagedLedgerError, Event, Ledger, key_of

DETAILS = dict.fromkeys(("kind", "digest", "trained", "run", "path", "card"), "x")


def chain(*events):
    ledger = Ledger([])
    for event in events:
        ledger = Ledger([*ledger.entries, ledger.following(event, "someone")])
    return ledger


def registration(version, alias=None, reason="why"):
    details = DETAILS | {"data": {}, "withdrawals": []}
    return Event("register", reason, "m", version, alias, details)


def texts_of(ledger):
    return {key_of(entry.number): entry.text for entry in ledger.entries}


THREE = chain(registration("1", "champion"), registration("2", "challenger"), registration("3"))


def test_a_hash_can_be_recomputed_with_standard_tools():
    for text in texts_of(THREE).values():
        stated = json.loads(text)["hash"]
        assert sha256(text.replace(stated, "").encode()).hexdigest() == stated


def test_changing_any_character_names_its_entry():
    texts = texts_of(THREE)
    text = texts[key_of(2)]
    for at, old in enumerate(text):
        changed = text[:at] + chr(ord(old) ^ 1) + text[at + 1 :]
        with pytest.raises(DamagedLedgerError, match="entry 2"):
            Ledger.parse(texts | {key_of(2): changed})


def test_an_entry_rewritten_with_a_fresh_hash_breaks_the_chain():
    forged = replace(THREE.entries[1], who="someone else").sealed()
    with pytest.raises(DamagedLedgerError, match="entry 2 is not the one"):
        Ledger.parse(texts_of(THREE) | {key_of(2): forged.text})


@pytest.mark.parametrize("number", [1, 2, 3])
def test_a_dropped_entry_is_named(number):
    texts = texts_of(THREE)
    del texts[key_of(number)]
    with pytest.raises(DamagedLedgerError, match=f"entry {number} is missing"):
        Ledger.parse(texts, settled=3)


@given(st.text(max_size=200))
def test_any_reason_is_kept_on_one_printable_line(reason):
    ledger = chain(registration("1", reason=reason))
    assert Ledger.parse(texts_of(ledger)).entries == ledger.entries
    assert ledger.entries[0].reason.isprintable()


def test_an_entry_that_mlflow_would_cut_is_refused():
    with pytest.raises(UserError, match="shorter reason"):
        chain(registration("1", reason="x" * 6000))


def test_time_never_runs_backwards():
    ahead = replace(THREE.entries[0], time="2999-01-01T00:00:00.000000+00:00")
    assert Ledger([ahead]).following(registration("2"), "someone").time == ahead.time
