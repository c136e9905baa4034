import json
import subprocess
import sys
from copy import deepcopy

import bentoml
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.serving.servers import TASK, TOKEN, subjects, versioned
from trajecta.cohort.writing import write_csv
from trajecta.inference.explanation import strongest_effects
from trajecta.inference.forecast import ForecastModel
from trajecta.inference.risk import RiskModel

VISIT = {"age": 71.2, "mmse": 28}


def risks(service, people):
    answer = service.ask("/predict", {"subjects": people})
    return {own["subject"]: own["risk"] for own in answer["predictions"]}


def person(*visits, **fields):
    return {"subject": "s1", "visits": list(visits), **fields}


@pytest.fixture
def from_the_command(cli, risk_bundle, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)

    def predict(visits):
        risk_bundle.write(tmp_path / "bundle")
        write_csv(visits, tmp_path / "visits.csv")
        answer = json.loads(cli("predict", "visits.csv", "--model", "bundle", "--json").stdout)
        return {own["subject"]: own["risk"] for own in answer["predictions"]}

    return predict


def test_the_answer_names_its_model(service, risk_bundle):
    answer = service.ask("/predict", {"model": TASK, "subjects": [person(VISIT, sex="F")]})
    digest = versioned(risk_bundle, "3").digest
    assert answer["model"] == {"name": TASK, "version": "3", "digest": digest, "simulated": True}
    (prediction,) = answer["predictions"]
    assert set(prediction) == {
        "subject",
        "age",
        "risk",
        "risk_low",
        "risk_high",
        "horizon_years",
        "flags",
        "id",
    }
    assert prediction["flags"][0].startswith("missing: ")
    logged = [json.loads(line) for line in service.predictions.read_text().splitlines()]
    assert [line["digest"] for line in logged if line["id"] == prediction["id"]] == [digest]


def test_risks_are_those_of_the_command(service, cohort, people, from_the_command):
    expected = from_the_command(cohort.visits[: cohort.offsets[len(people)]])
    assert risks(service, people) == pytest.approx(expected, abs=1e-6)


def test_sides_are_summed_as_the_command_sums_them(service, risk_bundle, cohort, from_the_command):
    whole = next(name for name in risk_bundle.manifest.contract["measures"] if "_" not in name[:6])
    table = cohort.visits[: cohort.offsets[5]]
    halves = {f"{side}_{whole}": table[whole].astype(float) / 2 for side in ("left", "right")}
    split = pd.concat(
        [table.drop(columns=[whole, *halves], errors="ignore"), pd.DataFrame(halves)], axis=1
    )
    assert risks(service, subjects(split)) == pytest.approx(from_the_command(split), abs=1e-6)
    assert risks(service, subjects(split)) != risks(
        service, subjects(split.drop(columns=[*halves]))
    )


@given(data=st.data())
def test_how_a_history_is_written_changes_nothing(service, people, data):
    plain = data.draw(st.sampled_from(people))
    other = deepcopy(plain)
    other["visits"] = data.draw(st.permutations(other["visits"]))
    for name in data.draw(st.sets(st.sampled_from(["sex", "education", "apoe4"]))):
        other[name] = [visit.pop(name) for visit in other["visits"]][0]  # noqa: RUF015
    if data.draw(st.booleans()):
        other["visits"] = [
            {k: v for k, v in own.items() if v is not None} for own in other["visits"]
        ]
    if data.draw(st.booleans()):
        for visit in other["visits"]:
            visit["MMSE"] = visit.pop("mmse", None)
    company = [own for own in people[:6] if own is not plain]
    subject = plain["subject"]
    alone = risks(service, [plain])[subject]
    assert risks(service, [*company, other])[subject] == pytest.approx(alone, abs=1e-6)


def test_decline_raises_the_risk(service):
    histories = {"steady": (29, 29, 29), "falling": (29, 25, 20)}
    people = [
        person(
            *({"age": 70 + year, "mmse": score} for year, score in enumerate(scores)), subject=name
        )
        for name, scores in histories.items()
    ]
    answer = risks(service, people)
    assert answer["falling"] > answer["steady"]


def test_a_misspelt_measure_is_named(service):
    answer = service.ask("/predict", {"subjects": [person(VISIT | {"addas13": 20})]})
    assert answer["unknown"] == ["addas13"]


@pytest.mark.parametrize(
    ("people", "words"),
    [
        ([], "subjects: List should have at least 1"),
        ([person()], "subjects.0.visits: List should have at least 1"),
        ([person({"mmse": 28})], "subjects.0.visits.0.age: Field required"),
        ([person(VISIT | {"mmse": "high"})], "subjects.0.visits.0.mmse"),
        ([person(VISIT | {"mmse": True})], "subjects.0.visits.0.mmse"),
        ([person(VISIT | {"mmse": 1e300})], "subjects.0.visits.0.mmse"),
        ([person(VISIT | {"mmse": 99})], "mmse is 99"),
        ([person(VISIT | {"age": -1})], "age is -1"),
        ([person(VISIT | {"MMSE": 20})], "write it as mmse"),
        ([person(VISIT | {"Education": 12})], "write it as education"),
        ([person(VISIT | {"diagnosis": "fine"})], "diagnosis: Input should be one of CN, MCI"),
        ([person(VISIT, sex=1)], "subjects.0.sex: Input should be one of F, M"),
        ([person(VISIT, apoe4=3)], "subjects.0.apoe4"),
        ([person(VISIT, gender="F")], "subjects.0.gender"),
        ([person(VISIT, genotypes={"rs1_A": 1, "rs1_G": 1})], "count the same allele"),
        ([person(VISIT, VISIT)], "subjects.0.visits: two visits have the same age"),
        ([person(VISIT), person(VISIT)], "subjects.1.subject"),
        ([person({"age": 70, "weight": 80})], "None of the measures"),
        ([person(*[VISIT] * 201)], "at most 200"),
        ([person(VISIT)] * 1001, "at most 1000"),
        ([person(*[VISIT] * 200)] * 101, "at most 20,000 visits"),
        ([person(VISIT, **{f"k{n}": 0 for n in range(20_000)})], "20,000 fields are wrong"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_names_the_field(service, people, words):
    assert words in service.ask("/predict", {"subjects": people}, status=400)["error"]


@pytest.mark.parametrize("body", [b"", b"{", b"\xff\xfe", b"[]", b"[" * 100_000], ids=len)
def test_a_body_that_is_not_a_json_object_is_refused(service, body):
    response = service.client.post("/predict", content=body)
    assert (response.status_code, response.json()["error"][:5]) == (400, "body:")


def test_an_unknown_model_gets_the_near_match(service):
    answer = service.ask("/predict", {"model": "mci_dementia", "subjects": [person(VISIT)]}, 404)
    assert f"Did you mean '{TASK}'" in answer["error"]


def test_drivers_are_those_of_the_library(service, risk_bundle, cohort, people):
    answer = service.ask("/explain", {"subjects": people[:2], "count": 3})
    histories = cohort.histories.up_to(cohort.histories.latest[:2])
    expected = strongest_effects(RiskModel(risk_bundle), histories, 3)
    for own, effects, given_person in zip(answer["predictions"], expected, people, strict=False):
        assert own["risk"] == pytest.approx(
            risks(service, [given_person])[own["subject"]], abs=1e-6
        )
        changes = {driver["measure"]: driver["change"] for driver in own["drivers"]}
        assert changes == pytest.approx({effect.measure: effect.change for effect in effects})
        for driver in (d for d in own["drivers"] if d["measure"] in answer["details"]["measures"]):
            taken = [visit[driver["measure"]] for visit in given_person["visits"]]
            assert driver["values"] == pytest.approx([v for v in taken if v is not None])
            assert driver["measure"] in answer["curves"]


def test_an_explanation_holds_the_risks_that_predict_gives_at_other_times(service):
    visits = [{"age": 70 + year, "mmse": 29 - 2 * year} for year in range(3)]
    (own,) = service.ask("/explain", {"subjects": [person(*visits)]})["predictions"]
    earlier = [risks(service, [person(*visits[:count])])["s1"] for count in (1, 2, 3)]
    assert own["by_visit"]["risk"] == pytest.approx(earlier, abs=1e-6)
    (ahead,) = service.ask("/predict", {"subjects": [person(*visits)], "years": [1]})["predictions"]
    at = own["risk_curve"]["years"].index(1)
    for name in ("risk", "low", "high", "death"):
        assert own["risk_curve"][name][at] == pytest.approx(ahead[f"{name}_1y"])


def test_the_example_holds_values_that_the_instruments_give(service):
    models = {own["name"]: own["details"] for own in service.client.get("/models").json()["models"]}
    example = models[TASK]["example"]
    assert all(own["mmse"] in range(31) and 2 * own["cdrsb"] % 1 == 0 for own in example["visits"])
    (answer,) = service.ask("/predict", {"subjects": [example]})["predictions"]
    assert answer["flags"] == []


def test_forecasts_are_those_of_the_library(service, risk_bundle, cohort, people):
    question = {"subjects": people[:3], "years": [1, 2], "measures": ["mmse"]}
    answers = [own["measures"]["mmse"] for own in service.ask("/forecast", question)["forecasts"]]
    histories = cohort.histories.up_to(cohort.histories.latest[:3])
    expected = ForecastModel(risk_bundle).forecast(histories, [1, 2], ["mmse"])
    for name in ("value", "low", "high"):
        given_values = [value for own in answers for value in own[name]]
        assert given_values == pytest.approx(getattr(expected, name).ravel().tolist(), abs=1e-4)


def test_long_histories_are_explained_a_few_at_a_time(service):
    people = [person(*[VISIT] * 151), person(VISIT)]
    assert "Send fewer people" in service.ask("/explain", {"subjects": people}, 400)["error"]


def test_only_an_autoencoder_embeds(service):
    assert "autoencoder" in service.ask("/embed", {"subjects": [person(VISIT)]}, 400)["error"]


def test_bentomls_own_client_can_call_it(service, people):
    with bentoml.SyncHTTPClient(str(service.client.base_url), token=TOKEN) as client:
        answer = client.predict({"subjects": people[:1]})
    assert answer["predictions"][0]["risk"] == risks(service, people[:1])[people[0]["subject"]]


def test_no_log_or_metric_holds_a_patients_values(service):
    visit = {"age": 71.2345, "mmse": 27.6543}
    service.ask("/predict", {"subjects": [person(visit, subject="Zebedee")]})
    service.ask("/predict", {"subjects": [person(visit | {"faq": "Zebedee"})]}, 400)
    service.ask("/predict", {"subjects": [person(visit | {"faq": 765}, subject="Zebedee")]}, 400)
    service.ask("/predict/Zebedee?mmse=27.6543", {}, 404)
    metrics = service.client.get("/metrics").text
    for text in (service.log.read_text(), service.predictions.read_text(), metrics):
        assert not [word for word in ("Zebedee", "71.2345", "27.6543") if word in text]


def test_the_service_imports_no_training_library():
    unwanted = {"torch", "sklearn", "statsmodels", "pandas", "onnx", "kedro", "dvc", "mlflow"}
    script = "import sys, trajecta.serving.service, trajecta.serving.launch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not unwanted.intersection(loaded)
