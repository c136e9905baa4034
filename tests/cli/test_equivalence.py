import json
import re

import pytest
from click.testing import CliRunner
from joblib import parallel_config

from trajecta.cli.equivalence import PARAMETERS, design
from trajecta.cli.main import main
from trajecta.memory import simulate_equivalence
from trajecta.memory.equivalence import AgentSettings
from trajecta.memory.equivalence.design import DesignOptions


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, status=0):
        with parallel_config(backend="sequential"):
            result = CliRunner().invoke(main, f"equivalence {command}", catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in command else result.output

    return run


def test_the_options_are_the_library_parameters():
    defaults = AgentSettings().model_dump(exclude={"protocol", "agents", "spread"})
    assert {name: default for name, (default, _) in PARAMETERS.items()} == defaults
    assert (
        dict(DesignOptions()).items() <= {each.name: each.default for each in design.params}.items()
    )


def test_a_protocol_is_copied_simulated_saved_and_asked(run, tmp_path):
    assert "sidman_tailby" in run("protocols")
    (tmp_path / "mine.yml").write_text(run("protocols devany"))
    printed = run("simulate mine.yml --agents 40 --beta-h 0.2 --out agents --plot plot.png")
    population = simulate_equivalence("devany", agents=40, beta_h=0.2)
    assert f"{population.accuracy('B', 'C'):.3f}" in printed
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    answer = run("trial B1 C1 C2 --model agents --json")
    expected = population.probabilities("B1", ["C1", "C2"]).mean(axis=0)
    assert answer["probabilities"] == pytest.approx(expected)


def test_trials_are_written_fitted_saved_and_designed_for(run, tmp_path):
    run("simulate sidman_tailby --agents 10 --trials a.csv --group controls --spread beta_h=0.4")
    run("simulate sidman_tailby --agents 10 --trials b.csv --group patients --beta-t 2 --seed 1")
    printed = run("fit a.csv b.csv --protocol sidman_tailby --method directed --fix alpha=0.05")
    assert re.search(r"controls - patients +beta_t .* yes", printed)
    assert "patients_agent_10" in printed

    fit = run("fit a.csv --protocol sidman_tailby --out fitted --plot fit.png --json")
    assert fit["group"]["beta_h"]["low"] < 0.1 < fit["group"]["beta_h"]["high"]
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    assert run("trial D1 B1 B2 B3 --model fitted --json")["probabilities"][0] > 0.7
    used = run("design --model fitted --gamma 0 --confirm-agents 20 --json")["parameters"]
    assert (used["protocol"], used["method"], used["gamma"]) == ("sidman_tailby", fit["method"], 0)
    assert used["beta_h"] == fit["group"]["beta_h"]["estimate"]
    assert used["spread"]["beta_h"] == fit["group"]["beta_h"]["spread"] > 0.1
    assert "not among the stimuli of devany" in run("fit a.csv --protocol devany", status=2)
    assert "'alpha'" in run("fit a.csv --protocol sidman_tailby --fix alfa=0", status=2)


def test_saved_agents_say_whom_they_stand_for_and_what_is_not_known(cli, run):
    run("simulate devany --agents 3 --trials a.csv --group controls")
    run("simulate devany --agents 3 --trials b.csv --group patients --seed 1")
    fit = "equivalence fit a.csv b.csv --protocol devany --method directed --out fitted"
    assert "They pool the groups" in cli(*fit.split()).stderr
    alone = cli(*fit.split(), "--only", "patients")
    assert re.search(r"patients +alpha .*\?", alone.stdout)
    assert "fit inside a workspace" in alone.stderr
    again = "equivalence", "simulate", "--model", "fitted", "--agents", 2
    assert "did not determine alpha" in cli(*again).stderr
    assert "did not determine alpha" not in cli(*again, "--alpha", 0.05).stderr


def test_no_mastery_is_a_result(run):
    assert "5 of 5 agents did not reach mastery" in run("simulate --agents 5 --gamma 0.005")
    assert run("simulate --agents 5 --gamma 0.005 --json")["mastered"] == 0


def test_sweep_takes_every_combination(run):
    rows = run("sweep devany --agents 5 --vary alpha=0,0.5 --vary beta-t=1,4,8 --json")
    varied = [(row["parameters"]["alpha"], row["parameters"]["beta_t"]) for row in rows]
    assert varied == [(alpha, beta_t) for alpha in (0, 0.5) for beta_t in (1, 4, 8)]


def test_an_experiment_writes_its_figure(run, tmp_path):
    assert "spencer_chase_mto" in run("experiment 7 --agents 5 --out figures")
    assert (tmp_path / "figures/experiment_7_accuracy.png").is_file()


def test_the_best_design_can_be_simulated(run, tmp_path):
    assert "Ranked 4 structures" in run("design devany --confirm-agents 50 --out found")
    best = run("design devany --confirm-agents 50 --json")["confirmed"][0]
    again = run("simulate found/best.yml --agents 50 --seed 1 --json")
    assert again["derived"]["accuracy"] == pytest.approx(best["mean"])
    assert len((tmp_path / "found/ranking.csv").read_text().splitlines()) == 5


def test_a_design_says_that_its_scores_follow_a_retest(run, tmp_path):
    retest = "- {name: retest, trials_per_pair: {BC: 1}, test: true, delay: 800}\n"
    (tmp_path / "late.yml").write_text(run("protocols devany") + retest)
    assert "after the last stage, retest" in run("design late.yml --confirm-agents 5")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulate spencer", "Did you mean"),
        ("simulate --alpha 2", "equivalence.alpha"),
        ("simulate --method other", "max_product"),
        ("experiment 8", "1 to 7"),
        ("sweep --vary alpha", "--vary takes"),
        ("sweep --vary alfa=1", "Did you mean 'alpha'"),
    ],
)
def test_mistakes_exit_2(run, command, message):
    assert message in run(command, status=2)
