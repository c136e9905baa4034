import json
from dataclasses import replace

import numpy as np
import pytest
from joblib import parallel_config

from trajecta.cohort.writing import write_csv
from trajecta.errors import UserError
from trajecta.papers.definition import PAPERS, Protocol
from trajecta.papers.runner import run_protocol
from trajecta.training.cross_validation import Trainer

BRIEF = {"epochs": 1, "members": 1}
TINY = {
    "published": {"grids": {name: {} for name in ("svm", "forest", "boosting")}},
    "cnn": BRIEF | {"dropouts": [0.1, 0.3, 0.5], "top": 3},
    "autoencoder": BRIEF,
}


@pytest.fixture(autouse=True)
def in_this_process():
    with parallel_config(backend="sequential"):
        yield


def tiny(paper):
    protocol = Protocol.of_paper(paper)
    size = {"folds": protocol.full.folds and 2, "training_fractions": (0.8,), "models": TINY}
    return protocol.model_copy(update={"reduced": protocol.reduced.model_copy(update=size)})


@pytest.mark.parametrize(("paper", "rows"), [("A", 16), ("B", 4), ("C", 3), ("F", 6)])
def test_runs_and_never_passes_for_a_reproduction(paper, rows, cohort):
    result = run_protocol(tiny(paper), cohort, reduced=True)
    assert "NOT A REPRODUCTION" in result["statement"]
    assert len(result["rows"]) == rows
    assert any(row["published"] for row in result["rows"])
    for row in result["rows"]:
        assert set(row["published"]) <= set(row["measured"])
        assert 0 < row["measured"]["accuracy"] < 1


def test_full_sizes_are_the_published_ones():
    protocols = {paper: Protocol.of_paper(paper) for paper in PAPERS}
    recipes = {
        paper: [protocol.recipe(row, reduced=False).settings for row in protocol.rows]
        for paper, protocol in protocols.items()
    }
    assert (len(recipes["A"]), protocols["A"].full.folds) == (8, 15)
    assert (recipes["C"][0].top, recipes["C"][0].width) == (19, 64)
    assert (recipes["F"][0].peepholes, recipes["F"][0].units) == (True, 64)


def test_test_people_reach_the_autoencoder_without_their_labels(cohort, monkeypatch):
    seen, fit = [], Trainer.fit
    monkeypatch.setattr(Trainer, "fit", lambda self: seen.append(self.points) or fit(self))
    protocol = tiny("F")
    run_protocol(protocol.model_copy(update={"rows": protocol.rows[::2][:2]}), cohort, True)
    semi_supervised, supervised = seen
    assert len(semi_supervised) > len(supervised)
    assert np.array_equal(semi_supervised.rows[semi_supervised.label >= 0], supervised.rows)


def test_missing_inputs_are_named(cohort):
    with pytest.raises(UserError, match="needs entorhinal"):
        run_protocol(
            tiny("B"), replace(cohort, visits=cohort.visits.drop(columns="entorhinal")), True
        )
    with pytest.raises(UserError, match="--genotypes"):
        run_protocol(tiny("F"), replace(cohort, genotypes=None), True)


def test_command_runs_on_a_file(cli, cohort, tmp_path, monkeypatch):
    write_csv(cohort.visits, tmp_path / "visits.csv")
    small = tiny("B")
    monkeypatch.setattr(Protocol, "of_paper", lambda _: small)
    result = json.loads(cli("protocol", "b", tmp_path / "visits.csv", "--reduced", "--json").stdout)
    assert result["simulated"]
    assert result["rows"][-1]["published"]["f1"] == 0.78
