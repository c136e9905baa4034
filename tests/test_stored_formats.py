"""What each release wrote, which every later one must open."""

import json
from pathlib import Path

import pandas as pd
import pytest

from tests.fixtures.make import answers
from trajecta.cohort.storage import load_cohort
from trajecta.inference.risk import RiskModel
from trajecta.reading import read_file
from trajecta.registry.ledger import Ledger, key_of
from trajecta.registry.refs import open_model

FIRST, SECOND = (Path(__file__).resolve().parent / f"fixtures/format{number}" for number in (1, 2))


def expected(kept):
    return json.loads((kept / "expected.json").read_bytes())


def test_a_bundle_of_format_1_gives_the_same_risks():
    model = RiskModel(open_model(str(FIRST / "bundle")))
    histories = read_file(FIRST / "visits.csv").histories
    risks = model.probabilities(histories, histories.latest)[:, -1]
    assert risks == pytest.approx(expected(FIRST)["risks"], abs=1e-5)


@pytest.mark.parametrize("name", ["bundle", "hazards", "cnn", "autoencoder"])
def test_a_bundle_of_format_2_gives_the_same_curves_and_forecasts(name, monkeypatch, tmp_path):
    monkeypatch.setenv("TRAJECTA_PREDICTION_LOG", str(tmp_path / "log.jsonl"))
    found = answers(SECOND / name, SECOND / "visits.csv")
    for table, columns in expected(SECOND)[name].items():
        ours, kept = (pd.DataFrame(each, dtype=float) for each in (found[table], columns))
        pd.testing.assert_frame_equal(ours[kept.columns], kept, rtol=1e-5, atol=1e-5)


def test_a_cohort_of_format_2_holds_its_files_visits():
    stored, read = load_cohort(SECOND / "cohort"), read_file(SECOND / "visits.csv")
    pd.testing.assert_frame_equal(stored.visits, read.visits[stored.visits.columns])


@pytest.mark.parametrize("kept", [FIRST, SECOND], ids=lambda kept: kept.name)
def test_the_ledger_has_the_same_head_and_its_bundle_is_still_signed(kept):
    lines = (kept / "ledger.jsonl").read_text(encoding="utf-8").splitlines()
    ledger = Ledger.parse({key_of(number): line for number, line in enumerate(lines, 1)})
    bundle = open_model(str(kept / "bundle"), kept / "signer.pub")
    model = ledger.model(bundle.manifest.name)
    version = model.versions[bundle.manifest.version]
    assert (ledger.head, model.champions) == (expected(kept)["head"], ["1"])
    assert (version.digest, version.withdrawals) == (bundle.digest, [len(lines)])
    assert version.signature
