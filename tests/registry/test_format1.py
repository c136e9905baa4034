"""What the first release wrote, which every later one must open."""

import json
from pathlib import Path

import pytest

from trajecta.inference.risk import RiskModel
from trajecta.reading import read_file
from trajecta.registry.ledger import Ledger, key_of
from trajecta.registry.refs import open_model

KEPT = Path(__file__).resolve().parents[1] / "fixtures/format1"
EXPECTED = json.loads((KEPT / "expected.json").read_bytes())


def test_the_bundle_is_still_signed_and_gives_the_same_risks():
    model = RiskModel(open_model(str(KEPT / "bundle"), KEPT / "signer.pub"))
    histories = read_file(KEPT / "visits.csv").histories
    assert model.probabilities(histories, histories.latest)[:, -1] == pytest.approx(
        EXPECTED["risks"], abs=1e-5
    )


def test_the_ledger_has_the_same_head_and_tells_the_same_story():
    lines = (KEPT / "ledger.jsonl").read_text(encoding="utf-8").splitlines()
    ledger = Ledger.parse({key_of(number): line for number, line in enumerate(lines, 1)})
    bundle = open_model(str(KEPT / "bundle"))
    model = ledger.model(bundle.manifest.name)
    version = model.versions[bundle.manifest.version]
    assert (ledger.head, model.champions) == (EXPECTED["head"], ["1"])
    assert (version.digest, version.withdrawals) == (bundle.digest, [len(lines)])
    assert version.signature
