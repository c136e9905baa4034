"""A model from `fit`, with a derived measure and a user's classifier, through every interface."""

import json

import mlflow.pyfunc
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.ensemble import HistGradientBoostingClassifier

import trajecta
from tests.api.conftest import TASK
from tests.serving.servers import serving, subjects
from tests.workspaces import write_visits
from trajecta.cohort.writing import write_csv
from trajecta.registry.mlflow_models import write_model
from trajecta.workspace.scaffold import create_workspace

YEARS = [1, 5]
FIGURES = ["risk", "risk_low", "risk_high", "risk_1y", "risk_5y", "death_5y"]


@pytest.fixture(scope="module")
def folder(visits, tmp_path_factory):
    derived = {"share": "hippocampus / icv", "errors": "sqrt(30 - mmse)"}
    family = HistGradientBoostingClassifier(max_depth=2, max_iter=30)
    model = trajecta.fit(visits, **TASK, family=family, derived=derived)
    assert list(model.bundle.manifest.contract["derived"]) == ["errors", "share"]
    return model.save(tmp_path_factory.mktemp("fitted") / "bundle")


def figures(table):
    return table.set_index("subject").sort_index()[FIGURES].astype(float)


def test_every_interface_gives_the_same_answers_in_any_row_order(folder, visits, cli, tmp_path):
    ordered = visits[:400].drop(columns="visit_year", errors="ignore")
    orders = ordered, ordered[::-1], ordered.sample(frac=1, random_state=0)
    model = trajecta.load_model(folder)
    expected = model.predict(ordered, YEARS)
    assert expected["risk"].nunique() > 30

    write_model(model.bundle, tmp_path / "mlflow")
    loaded = mlflow.pyfunc.load_model(str(tmp_path / "mlflow"))
    with serving(tmp_path, "trajecta", "serve", "--model", str(folder)) as server:
        for number, rows in enumerate(orders):
            write_csv(rows, file := tmp_path / f"{number}.csv")
            printed = cli("predict", file, "--model", folder, "--years", "1,5", "--json").stdout
            answer = server.ask("/predict", {"subjects": subjects(rows), "years": YEARS})
            tables = {
                "Python": model.predict(rows, YEARS),
                "command": pd.DataFrame(json.loads(printed)["predictions"]),
                "MLflow": loaded.predict(rows, {"years": YEARS}),
                "HTTP": pd.DataFrame(answer["predictions"]),
            }
            assert list(tables["command"]) == list(expected)
            for name, table in tables.items():
                assert_frame_equal(figures(table), figures(expected), atol=1e-7, rtol=0, obj=name)

    lines = map(json.loads, (tmp_path / "predictions.jsonl").read_text().splitlines())
    assert len({line["input"] for line in lines}) == len(expected)


def test_a_saved_model_is_validated_and_promoted(folder, cli, tmp_path, monkeypatch):
    other = write_visits(tmp_path / "other.csv", seed=2)
    create_workspace(tmp_path / "study", {}, {})
    monkeypatch.chdir(tmp_path / "study")
    assert "auc" in cli("validate", other, "--model", folder).stdout

    promote = "models", "promote", folder, "--reason", "Fitted in a notebook"
    assert "--override lineage." in cli(*promote, status=2).output
    cli(*promote, "--override", "lineage")
    champion = trajecta.load_model("mci_to_dementia@champion")
    assert champion.predict(other)["risk"].equals(
        trajecta.load_model(folder).predict(other)["risk"]
    )
    assert "hist_gradient_boosting_classifier" in cli("audit", "trace", "mci_to_dementia").stdout
    cli("audit", "verify")
