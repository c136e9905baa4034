import pytest

from trajecta.memory import simulate_equivalence
from trajecta.memory.tournament.simulation import Simulation, simulate


def test_the_catalogue_lists_each_kind(service):
    catalogue = service.client.get("/models").json()
    assert {model["kind"] for model in catalogue["models"]} == {"risk", "tournament", "equivalence"}
    assert "devany" in catalogue["protocols"]


def test_a_stored_sequence_is_recalled_and_another_is_not(service, sequences):
    cues = [sequences[7, 20:33].tolist(), list(range(13))]
    answer = service.ask("/memory/recall", {"cues": cues})
    found, missing = answer["recalls"]
    assert (found["status"], found["sequence"]) == ("verified", sequences[7].tolist())
    assert (missing["status"], missing["sequence"]) == ("not_found", None)
    assert answer["model"]["simulated"]


def test_a_new_memory_scores_as_in_the_library(service):
    parameters = {"alphabet": 32, "stored": 220, "trials": 30, "methods": ["winner"], "seed": 4}
    (score,) = service.ask("/memory/simulate", parameters)["scores"]
    assert score == next(simulate(Simulation(**parameters))).repeatable()
    assert score["ser"] > 0


def test_trial_probabilities_are_the_agents(service, population):
    trial = {"sample": "G2", "comparisons": ["A1", "A2", "A3"]}
    (choice,) = service.ask("/equivalence/trials", {"trials": [trial]})["trials"]
    expected = population.probabilities(**trial).mean(axis=0)
    assert choice["probabilities"] == pytest.approx(expected, abs=1e-5)


def test_a_protocol_written_out_runs_as_in_the_library(service):
    stages = [{"trials_per_pair": {"AB": 4, "BC": 4}}]
    protocol = {"classes": 2, "categories": ["A", "B", "C"], "stages": stages}
    summary = service.ask("/equivalence/simulate", {"protocol": protocol, "agents": 20, "seed": 2})
    accuracy = {row["relation"]: row["accuracy"] for row in summary["relations"]}
    expected = simulate_equivalence(protocol, agents=20, seed=2).accuracy("C", "A")
    assert accuracy["CA"] == pytest.approx(expected)


def test_agents_that_never_master_get_a_clear_answer(service):
    summary = service.ask("/equivalence/simulate", {"agents": 5, "gamma": 0.9, "max_blocks": 3})
    assert (summary["mastered"], summary["relations"]) == (0, [])
    assert "did not reach mastery" in summary["outcome"]


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("/memory/recall", {"cues": [[256] * 12]}, "alphabet"),
        ("/memory/recall", {"cues": [[1, 2]]}, "12"),
        ("/memory/simulate", {"stored": 1_000_000}, "stored times length"),
        ("/equivalence/trials", {"trials": [{"sample": "Z9", "comparisons": ["A1", "A2"]}]}, "Z9"),
        ("/equivalence/simulate", {"agents": 100_000}, "agents: "),
        ("/equivalence/simulate", {"protocol": "mine.yml"}, "Unknown protocol"),
        ("/equivalence/simulate", {"gama": 0.1}, "Did you mean 'gamma'"),
    ],
)
def test_mistakes_and_excess_are_named(service, path, body, words):
    assert words in service.ask(path, body, status=400)["error"]
