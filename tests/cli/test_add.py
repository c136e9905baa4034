import json

import pandas as pd
import pytest
import yaml
from click.testing import CliRunner

from tests.workspaces import write_visits
from trajecta.cli.main import main
from trajecta.reading.assembly import CohortSettings
from trajecta.registry.withdrawals import token_for, without_withdrawn


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def whole(tmp_path, monkeypatch):
    """All the visits. The current folder is a workspace made from most of them."""
    visits = pd.read_csv(write_visits(tmp_path / "all.csv"))
    visits["smoking"] = visits["subject"].str[-1].map(lambda digit: f"level {int(digit) % 3}")
    visits.to_csv(tmp_path / "all.csv", index=False)
    visits[visits["subject"].duplicated(keep="last")].to_csv(tmp_path / "first.csv", index=False)
    columns = ["--measure", "MMSE", "--measure", "adas13", "--covariate", "smoking"]
    run("init", tmp_path / "study", "--visits", tmp_path / "first.csv", *columns)
    monkeypatch.chdir(tmp_path / "study")
    return visits


def test_an_export_is_merged_once_and_a_withdrawal_removes_every_copy(tmp_path, whole):
    workspace = tmp_path / "study"
    parameters = workspace / "conf/base/parameters.yml"
    before = parameters.read_text()
    (tmp_path / "bad.csv").write_text("subject,age,mmse\nx,70,88\n")
    assert "not a possible mmse" in run("add", tmp_path / "bad.csv", status=2).stderr
    assert parameters.read_text() == before

    summary = json.loads(run("add", tmp_path / "all.csv", "--json").stdout)
    people = whole["subject"].nunique()
    assert (summary["people"], summary["visits"]) == (people, len(whole))
    assert (summary["new_visits"], summary["changed_values"]) == (people, {})
    assert "Nothing in this export is new" in run("add", tmp_path / "all.csv").stdout
    assert "# What to predict" in parameters.read_text()

    settings = CohortSettings.parse(yaml.safe_load(parameters.read_text())["cohort"], "cohort")
    assert [source.visits for source in settings.sources] == ["first.csv", "export-2/all.csv"]
    cohort = settings.assemble(workspace / "data/01_raw")
    assert (cohort.measures, cohort.covariates) == (("mmse", "adas13"), ("smoking",))
    leaving = whole["subject"][0]
    left = without_withdrawn(workspace, [token_for(workspace, cohort.study, leaving)], cohort)
    assert len(left.visits) == (whole["subject"] != leaving).sum()
