import pickle
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from sklearn.svm import LinearSVC

import trajecta
from tests.api.conftest import TASK
from trajecta.cohort.writing import write_csv
from trajecta.inference.explanation import cohort_curves
from trajecta.installation import TEMPLATE_ROOT


def results(model, visits, **options):
    return model.predict(visits, **options).drop(columns="prediction_id")


def test_importing_the_package_loads_no_library():
    code = "import sys, trajecta; assert 'fit' in dir(trajecta) and 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_the_order_of_the_training_rows_changes_nothing(visits):
    shuffled = visits.sample(frac=1, random_state=0)
    first, second = (trajecta.fit(own, **TASK, family="last_visit") for own in (visits, shuffled))
    assert first.bundle.digest == second.bundle.digest


def test_a_saved_or_pickled_model_gives_the_same_results(model, visits, tmp_path):
    expected = results(model, visits, years=[1, 5])
    assert model.name == "mci_to_dementia"
    assert model.metrics["cv"]["auc"] > 0.7
    folder = model.save(tmp_path / "bundle")
    for copy in (trajecta.load_model(str(folder)), pickle.loads(pickle.dumps(model))):
        assert_frame_equal(results(copy, visits, years=iter([1, 5])), expected)


def test_saving_leaves_other_files_alone(model, tmp_path):
    (folder := tmp_path / "mine").mkdir()
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(trajecta.UserError, match="holds other files"):
        model.save(folder)
    with pytest.raises(trajecta.UserError, match="is a file"):
        model.save(folder / "notes.txt", force=True)
    model.save(folder, force=True)
    assert (folder / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize("place", ["data/01_raw/model", "data/07_model_output/mine", "conf"])
def test_nothing_is_saved_among_a_workspaces_data_or_records(model, tmp_path, place):
    shutil.copytree(TEMPLATE_ROOT / "conf/base", tmp_path / "study/conf/base")
    (tmp_path / "study/dvc.yaml").touch()
    with pytest.raises(trajecta.UserError, match="cannot be written"):
        model.save(tmp_path / "study" / place, force=True)


def test_a_mistyped_folder_is_named_outside_a_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(trajecta.UserError, match="no folder 'bundel'"):
        trajecta.load_model("bundel")


def test_what_read_returned_still_has_the_measures_that_do_not_vary(model, visits):
    single = visits[visits["diagnosis"] == "MCI"].groupby("subject").head(1)
    found = trajecta.read(single, measures="mmse")
    assert found.measures == ["mmse"]
    assert_frame_equal(results(model, found), results(model, single))


def test_explanations_are_the_change_in_risk_from_a_typical_value(model, visits):
    risks = model.predict(visits).dropna(subset="risk").set_index("subject")["risk"]
    own = visits[visits["subject"] == risks.idxmax()]
    change = model.explain(own, top=20).set_index("measure")["change"]["mmse"]
    curve = cohort_curves(model.bundle).of("mmse")
    usual = np.interp(own["age"], curve["age"], curve["middle"])
    typical = own.assign(mmse=np.where(own["mmse"].isna(), np.nan, usual))
    assert change == pytest.approx(risks.max() - model.predict(typical)["risk"].item(), abs=1e-6)


def test_forecasts_are_the_commands(model, visits, cli, tmp_path):
    write_csv(visits[:40], file := tmp_path / "visits.csv")
    options = "--model", model.save(tmp_path / "bundle"), "--years", "1,2", "--measure", "mmse"
    cli("forecast", file, *options, "--level", 0.5, "--out", tmp_path / "out.csv")
    expected = pd.read_csv(tmp_path / "out.csv")
    found = model.forecast(visits[:40][::-1], [1, 2], measures="MMSE", level=0.5)
    figures = ["age", "years", "value", "low", "high"]
    assert_frame_equal(found[figures], expected[figures], check_dtype=False)


def test_a_plot_shows_the_chosen_person_and_measure(model, visits):
    subject = model.predict(visits).dropna()["subject"].iloc[-1]
    figure = model.plot(visits, subject, measures="MMSE")
    drawn = next(line for line in figure.axes[1].lines if line.get_label() == "Visits")
    own = visits.loc[visits["subject"] == subject, "mmse"].dropna()
    assert drawn.get_ydata().tolist() == own.tolist()
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(trajecta.UserError, match="one of the 400 people"):
        model.plot(visits)


def test_a_no_break_space_does_not_split_a_person():
    table = pd.DataFrame({"subject": ["P 1", "P\u00a01"], "age": [70, 71], "mmse": [29, 28]})
    assert trajecta.read(table).table["subject"].tolist() == ["P 1", "P 1"]


def test_a_misspelt_column_is_named(model, visits, caplog):
    flags = model.predict(visits.rename(columns={"mmse": "msme"}))["flags"]
    assert flags.str.contains("missing: .*mmse").all()
    assert "lack mmse" in caplog.text
    assert "msme" in caplog.text


def test_the_leaderboard_scores_what_fit_trains(model, visits):
    models = {"small": {"family": "ensemble", "trees": 20}, "baseline": "last_visit"}
    models["broken"] = {"family": "ensemble", "measures": ["absent"]}
    board = trajecta.cross_validate(visits, **TASK, models=models, folds=3)
    assert board.loc["small", "brier"] == pytest.approx(model.metrics["cv"]["brier"])
    assert board["brier"].dropna().is_monotonic_increasing
    assert board.index[-1] == "broken"
    assert "absent" in board.loc["broken", "failed"]


def test_objects_show_their_facts_as_text(model, visits):
    found = trajecta.read(visits.assign(**{"<b>hand</b>": "left"}))
    assert "400 people" in repr(found)
    assert "&lt;b&gt;hand" in found._repr_html_()
    assert "MCI to Dementia within 3 years" in repr(model)
    assert ", ".join(model.measures) in model._repr_html_()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"covariate": ["site"]}, "Did you mean 'covariates'"),
        ({"horizon": 3}, "Did you mean 'horizon_years'"),
        ({"family": LinearSVC}, "not its class"),
        ({"from_stage": "MCl"}, "Did you mean 'MCI'"),
        ({"horizon_years": 40}, "Shorten horizon_years"),
        ({"family": "ensembel"}, "Did you mean 'ensemble'"),
        ({"name": "../up"}, "should match pattern"),
        ({"folds": 1}, "folds"),
    ],
)
def test_a_mistake_in_fitting_is_named(visits, options, message):
    with pytest.raises(trajecta.UserError, match=message):
        trajecta.fit(visits, **options)


def test_a_mistake_in_predicting_is_named(model, visits):
    for given, options, message in [
        (visits.to_numpy(), {}, "not as ndarray"),
        (visits, {"years": "1,3"}, "numbers of years"),
        (visits, {"years": 99}, "outside the follow-up"),
        (visits, {"measures": ["mmse"]}, "Leave out measures"),
        (pd.DataFrame(), {}, "DataFrame"),
    ]:
        with pytest.raises(trajecta.UserError, match=message):
            model.predict(given, **options)
