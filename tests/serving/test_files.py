import io
import zipfile
from functools import partial

import pandas as pd
import pytest

from tests.serving.servers import subjects
from tests.serving.tables import CLEAN, from_the_command
from trajecta.cohort.measures import is_never_zero
from trajecta.cohort.writing import write_csv


def send(service, content, status=200, **query):
    response = service.client.post("/predict/file", content=content, params=query)
    assert response.status_code == status, response.text
    return response.json()


def figures(predictions):
    names = [name for name in predictions[0] if name.startswith(("risk", "low", "high", "death"))]
    return {(own["subject"], name): own[name] for own in predictions for name in names}


def test_a_file_gives_the_commands_figures_and_so_do_its_visits(service, served_bundle, cohort):
    path = served_bundle.parent.with_name("visits.csv")
    write_csv(cohort.visits[: cohort.offsets[60]].copy().assign(shoe=40), path)
    expected = from_the_command(path, served_bundle, "--years", "1,2.5")
    answer = send(service, path.read_bytes(), years="1, 2.5", visits=True)
    assert None in figures(expected).values()
    assert figures(answer["predictions"]) == pytest.approx(figures(expected), abs=1e-6)
    flags = ["; ".join(own["flags"]) for own in answer["predictions"]]
    assert flags == [own["flags"] for own in expected]
    assert "shoe" in answer["ignored"]
    assert all(own["id"] in service.predictions.read_text() for own in answer["predictions"][::9])

    body = {"subjects": subjects(pd.DataFrame(answer["visits"])), "years": [1, 2.5]}
    again = service.ask("/predict", body)["predictions"]
    assert figures(again) == pytest.approx(figures(expected), abs=1e-6)
    assert set(answer["details"]["forecast"]["measures"]) <= set(answer["visits"])


def test_a_file_and_a_request_share_sides_spellings_and_labels(service, risk_bundle):
    measures = risk_bundle.manifest.contract["measures"]
    whole = next(name for name in measures if name in ("mmse", "adas13"))
    visit = {"age": 72, "sex": "Other", "diagnosis": "LMCI", "ravltimmediate": 30}
    sides = {whole: None, f"left_{whole}": 12, f"right_{whole}": 13}
    table = pd.DataFrame([{"subject": "a", **visit, **sides}])
    summed = table.drop(columns=[*sides]).assign(**{whole: 25})
    answers = [
        send(service, table.to_csv(index=False)),
        service.ask("/predict", {"subjects": subjects(table)}),
        service.ask("/predict", {"subjects": subjects(summed)}),
    ]
    assert len({own["predictions"][0]["risk"] for own in answers}) == 1
    assert answers[1]["unknown"] == []


def test_a_failed_scan_is_missing_in_a_request_as_in_a_file(service, risk_bundle):
    volume = next(filter(is_never_zero, risk_bundle.manifest.contract["measures"][::-1]))
    table = pd.DataFrame([{"subject": "a", "age": 72, "adas13": 0, "mmse": 28, volume: 0}])
    answers = [
        send(service, table.to_csv(index=False)),
        service.ask("/predict", {"subjects": subjects(table)}),
        service.ask("/predict", {"subjects": subjects(table.drop(columns=volume))}),
    ]
    assert len({own["predictions"][0]["risk"] for own in answers} - {None}) == 1


def test_the_order_of_dates_can_be_given(service):
    table = "subject,birth_date,date,mmse\na,1940-01-01,03/04/2015,27\n"
    assert "ambiguous" in send(service, table, 400)["error"]
    (answer,) = send(service, table, date_order="day_first")["predictions"]
    assert answer["age"] == pytest.approx(75.25, abs=0.01)


def test_a_file_that_curl_has_wrapped_or_joined_up_is_refused_with_the_way_out(service):
    as_curl = {"Content-Type": "application/x-www-form-urlencoded"}
    post = partial(service.client.post, "/predict/file")
    for wrong in post(files={"file": CLEAN}), post(content="".join(CLEAN.split()), headers=as_curl):
        assert "--data-binary" in wrong.json()["error"]
    assert post(content=CLEAN, headers=as_curl).is_success


def test_a_format_is_never_a_path(service, tmp_path):
    mapping = tmp_path / "mapping.yml"
    mapping.write_text("columns: {subject: subject, age: age}")
    assert "Unknown format" in send(service, CLEAN, 400, format=str(mapping))["error"]
    assert len(send(service, CLEAN, format="Canonical")["predictions"]) == 2


def test_limits_and_wrong_options_are_named(service):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet1.xml", bytes(101 * 10**6))
    long = "subject,age,mmse\n" + "".join(f"a,{60 + visit / 10},28\n" for visit in range(201))
    assert "once unpacked" in send(service, packed.getvalue(), 400)["error"]
    assert "200 visits a person" in send(service, long, 400)["error"]
    for years, words in {"soon": "give numbers", "99": "outside", "nan": "outside"}.items():
        assert words in send(service, CLEAN, 400, years=years)["error"]
    assert send(service, CLEAN, 400, scans="folder")["error"].startswith("scans: Extra")
