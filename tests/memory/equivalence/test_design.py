import numpy as np
import pytest
from joblib import parallel_config

from trajecta.errors import UserError
from trajecta.memory import simulate_equivalence
from trajecta.memory.equivalence import AgentSettings, design
from trajecta.memory.equivalence.summary import summarise


def test_the_count_of_structures_follows_appendix_b():
    structures = set(design.all_structures(7))
    assert len(structures) == 23_040
    assert structures >= set(design.classic_structures(7))


@pytest.mark.parametrize(
    "parameters",
    [
        {"k": 0.4, "max_blocks": 6, "spread": {"beta_h": 0.2, "beta_t": 0.3}},
        {"protocol": "spencer_chase_mto", "method": "symmetric"},
    ],
)
def test_training_once_equals_training_on_each_structure(parameters, monkeypatch):
    settings = AgentSettings(agents=140, **parameters)
    structures = design.all_structures(7)[::4999]
    monkeypatch.setattr(design, "NETWORKS_PER_JOB", 300)
    with parallel_config(backend="sequential"):
        scores = design.score_structures(settings, structures)
    for structure, score in zip(structures, scores, strict=True):
        protocol = design.restructure(settings.protocol, structure)
        summary = summarise(simulate_equivalence(**dict(settings) | {"protocol": protocol}))
        derived = [
            row for row in summary["relations"] if row["kind"] not in ("baseline", "reflexivity")
        ]
        assert score[0] == pytest.approx(summary["derived"]["accuracy"], abs=1e-12)
        assert score[1] == pytest.approx(min(row["accuracy"] for row in derived), abs=1e-12)


@pytest.mark.parametrize("criterion", ["mean", "weakest"])
def test_leaders_are_confirmed_on_the_next_seed(criterion):
    search = design.DesignOptions(criterion=criterion, leaders=3, confirm_agents=2000)
    found = design.search_designs(AgentSettings(protocol="sidman_tailby", agents=30), search)
    assert len(found.ranking) == 24
    for rows in found.ranking, found.confirmed:
        assert (np.diff([row[criterion] for row in rows]) <= 0).all()
    again = summarise(simulate_equivalence(found.best, agents=2000, seed=1))
    assert found.confirmed[0]["mean"] == pytest.approx(again["derived"]["accuracy"])
    assert {1, 2, 3} <= {row["rank"] for row in found.confirmed}
    (linear,) = (row for row in found.confirmed if row["classic"] == "linear series")
    assert linear["behind_best"][0] > 0


def chain(categories, trials_per_pair):
    stages = [{"trials_per_pair": trials_per_pair}]
    return {"protocol": {"classes": 2, "categories": list(categories), "stages": stages}}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        (chain("ABC", {"AB": 5, "BA": 5}), "exactly 2 relations"),
        (chain("ABCDEFGHI", {"AB": 5}), "up to 8 categories"),
        ({"agents": 5000}, "the limit is 4,340 agents"),
        ({"agents": 5, "max_blocks": 1}, "did not reach mastery"),
    ],
)
def test_searches_that_cannot_run_are_refused(parameters, message):
    with pytest.raises(UserError, match=message):
        design.search_designs(AgentSettings(**parameters), design.DesignOptions())
