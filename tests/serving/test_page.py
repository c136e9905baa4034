import csv
import re
import shutil
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.processes import wait_until
from tests.serving.servers import TOKEN, serving
from tests.serving.tables import CLEAN, from_the_command, same_tables, wrong_tables
from tests.training.fitting import train
from trajecta.cohort.tasks import Task
from trajecta.cohort.writing import write_csv

FORMAT_1 = Path(__file__).parents[1] / "fixtures/format1/bundle"
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]
ONE_PERSON = CLEAN.replace("s2,80,M,26\n", "")


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def blank(browser):
    """Afterwards: it fits a phone, no script failed, and it asked one host for everything."""
    with browser.new_page(viewport={"width": 380, "height": 800}) as page:
        hosts, errors = set(), []
        page.on("request", lambda request: hosts.add(urlsplit(request.url).hostname))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: errors.append(message.text))
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert hosts == {"127.0.0.1"}
    assert [error for error in errors if "responded with a status of 4" not in error] == []


@pytest.fixture
def page(blank, service):
    blank.goto(str(service.client.base_url))
    sign_in(blank, TOKEN)
    expect(blank.get_by_role("button", name="Predict")).to_be_visible()
    return blank


def sign_in(page, token):
    page.get_by_label("token").fill(token)
    page.get_by_role("button", name="Continue").click()


def answered(page):
    result = page.locator("section:visible .result")
    expect(result).to_have_attribute("aria-busy", "false")
    return result


def submit(page, button):
    page.get_by_role("button", name=button, exact=True).click()
    return answered(page)


def predict(page, text):
    page.get_by_role("radio", name="Type or paste").check()
    page.get_by_label("Your visits").fill(text)
    return submit(page, "Predict")


def upload(page, path):
    page.get_by_role("radio", name="File").check()
    page.locator("input[type=file]").set_input_files(path)
    return answered(page)


def as_shown(risk):
    return "–" if risk is None else "<0.1%" if risk < 0.0005 else f"{risk:.1%}"  # noqa: RUF001


def require_the_commands_answer(page, path, bundle):
    expected, result = from_the_command(path, bundle), upload(page, path)
    if isinstance(expected, str):
        assert result.get_by_role("alert").text_content() == expected, path.name
        return None
    risks = [as_shown(own["risk"]) for own in expected]
    assert result.locator(".headline strong").text_content() == (
        "No result" if expected[0]["risk"] is None else risks[0]
    ), path.name
    listed = result.locator(".people td:nth-child(3)").all_text_contents()
    assert listed == (risks[:8] if len(risks) > 1 else []), path.name
    return tuple((own["subject"], own["risk"]) for own in expected)


def require_accessible(page):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    for details in page.locator("details:visible:not([open]) summary").all()[::-1]:
        details.click()
    results = axe.run(page, options={"resultTypes": ["violations"], "preload": False})
    assert not results.violations_count, results.generate_report()


def test_the_example_shows_a_whole_person(page, service):
    (details,) = (
        m["details"] for m in service.client.get("/models").json()["models"] if m["kind"] == "risk"
    )
    (expected,) = service.ask("/predict", {"subjects": [details["example"]], "years": [1]})[
        "predictions"
    ]
    result = submit(page, "Predict")
    expect(result.locator(".headline strong")).to_have_text(as_shown(expected["risk"]))
    for words in (
        "risk of dementia within 3 years",
        "simulated data",
        "version 3",
        f"{as_shown(expected['risk_low'])} to {as_shown(expected['risk_high'])}",
        f"{as_shown(expected['high_1y'])}{as_shown(expected['death_1y'])}",
        f"AUC {details['basis']['cv']['auc']:.2f}",
        "Risk at each visit",
        f"{details['basis']['people']:,} people",
        "is better",
    ):
        assert words in result.text_content()
    assert result.locator(".track").count() == 8
    assert result.locator("figure polygon.forecast").count() > 0


def test_saved_and_wrong_tables_get_the_commands_answer(page, served_bundle, tmp_path):
    def answers(tables):
        for name, content in tables.items():
            (tmp_path / name).write_bytes(content)
        return {
            require_the_commands_answer(page, tmp_path / name, served_bundle) for name in tables
        }

    (same,) = answers(same_tables())
    assert [subject for subject, _ in same] == ["Zoë", "s2"]
    assert answers(wrong_tables()) == {None}


def test_real_kinds_of_export_get_the_commands_answer(page, served_bundle, reference_data):
    cases = reference_data.with_name("cases")
    if not cases.is_dir():
        pytest.skip("there is no folder of cases beside the reference data")
    paths = [path for path in sorted(cases.iterdir()) if path.suffix in (".csv", ".tsv", ".xlsx")]
    paths.append(reference_data / "paquid.csv")
    answers = [require_the_commands_answer(page, path, served_bundle) for path in paths]
    assert len(answers[-1]) == 500
    assert None in answers


def test_a_list_is_sorted_searched_and_saved_by_keyboard(page, served_bundle, cohort, tmp_path):
    visits = cohort.visits[: cohort.offsets[30]].copy().assign(shoe=40)
    write_csv(visits.assign(subject="=" + visits["subject"].astype(str)), tmp_path / "visits.csv")
    people = from_the_command(tmp_path / "visits.csv", served_bundle)
    ignored = upload(page, tmp_path / "visits.csv").locator("details.note")
    expect(ignored).to_contain_text("shoe")
    assert ignored.bounding_box()["height"] < 100  # over a hundred columns, folded away
    page.get_by_role("button", name="Risk", exact=True).press("Enter")
    ranked = sorted(people, key=lambda own: -(own["risk"] or -1))
    page.locator(".people tbody button").first.focus()
    for key in ("PageDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator(".person h2").first).to_contain_text(ranked[9]["subject"])
    expect(page.locator(".headline strong")).to_have_text(as_shown(ranked[9]["risk"]))

    with page.expect_download() as download:
        page.get_by_role("button", name="Save all as CSV").press("Enter")
    saved = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert list(saved[0]) == list(people[0])
    assert [own["subject"] for own in saved] == [
        own["subject"].replace("=", "'=") for own in ranked
    ]
    risks = [float(own["risk"]) if own["risk"] else None for own in saved]
    assert risks == pytest.approx([own["risk"] for own in ranked], abs=1e-6)

    page.get_by_role("searchbox").fill("NO RESULT")
    expect(page.locator(".pages")).to_contain_text(f"of {risks.count(None)}")
    require_accessible(page)


def test_typed_visits_are_kept_and_results_go_stale(page, service, tmp_path):
    expect(predict(page, " ")).to_contain_text("Type or paste some visits first")
    expect(predict(page, CLEAN.replace("29", "99"))).to_contain_text("The table, column mmse")
    typed = ONE_PERSON.replace("Zoë", "<img src=x>")
    expect(predict(page, typed).locator("h2").first).to_have_text("<img src=x>, at age 78.2")
    stale = page.locator("section:visible .stale")
    expect(stale).to_be_hidden()
    page.get_by_role("radio", name="Example").check()
    expect(stale).to_be_visible()
    submit(page, "Predict again")
    expect(stale).to_be_hidden()
    (tmp_path / "visits.csv").write_text(CLEAN)
    upload(page, tmp_path / "visits.csv")
    page.goto(str(service.client.base_url.join("/livez")))
    page.go_back()
    sign_in(page, TOKEN)
    page.get_by_role("radio", name="Type or paste").check()
    expect(page.get_by_label("Your visits")).to_have_value(typed)


def test_a_wrong_or_changed_token_is_asked_for_again(blank, service):
    blank.goto(str(service.client.base_url))
    sign_in(blank, "it\u2019s wrong")
    expect(blank.get_by_role("alert")).to_contain_text("not this service's token")
    sign_in(blank, f"\u201c{TOKEN}\u201d")
    expired = {"Authorization": "Bearer expired"}
    blank.route("**/explain", lambda route: route.continue_(headers=expired), times=1)
    blank.get_by_role("button", name="Predict").click()
    expect(blank.get_by_label("token")).to_be_focused()
    sign_in(blank, TOKEN)
    expect(answered(blank)).to_contain_text("risk of dementia")
    expect(blank.get_by_label("token")).to_be_hidden()


def test_labels_follow_a_replaced_model_of_any_kind(blank, study, tmp_path):
    folder = tmp_path / "bundles/model"
    shutil.copytree(FORMAT_1, folder)
    tasks = {
        "risk of a diagnosis of dementia in 1 year": Task(kind="next_diagnosis"),
        "score (not a risk) for dementia": Task(from_stage="MCI", design="retrospective"),
    }
    with serving(tmp_path, "trajecta", "serve", "--bundles", "bundles") as server:
        blank.goto(str(server.client.base_url))
        result = submit(blank, "Predict")
        expect(result).to_contain_text("risk of dementia within 3 years")
        assert "interval" not in result.text_content()
        expect(blank.locator("[data-tool=recall]")).to_have_class("unserved")
        predict(blank, CLEAN)
        for words, task in tasks.items():
            bundle = train(replace(study, task=task), "last_visit").bundle
            bundle.write(folder, force=True)
            wait_until(lambda own=bundle: own.digest in server.client.get("/models").text)
            result.locator(".people tbody button").first.click()
            expect(result).to_contain_text("The model has been replaced")
            expect(blank.locator(".about").first).to_contain_text(words)
            result = predict(blank, CLEAN)
            expect(result.locator(".headline")).to_contain_text(words)
            assert not re.search("undefined|null|NaN", result.inner_html())


def test_a_recall_says_whether_it_was_verified(page, sequences):
    page.get_by_role("link", name="Sequence recall").click()
    cue, stored = page.get_by_label("Cue", exact=True), " ".join(map(str, sequences[0]))
    cue.fill(cue.input_value() + "\n")
    result = submit(page, "Recall")
    expect(result.locator(".verified .sequence")).to_have_text(stored)
    page.get_by_label("Errors to allow").fill("1")
    cue.fill(" ".join(map(str, [*sequences[0][:19], sequences[0][19] ^ 1, *sequences[0][20:]])))
    expect(submit(page, "Recall")).to_contain_text("differs from it by 1 symbol")
    page.get_by_label("Method").select_option("winner")
    cue.fill(" ".join(map(str, sequences[1][:20][::-1])))
    expect(submit(page, "Recall").locator(".verified")).to_have_count(0)
    require_accessible(page)


def test_a_protocol_is_simulated(page, service):
    page.get_by_role("link", name="Equivalence").click()
    page.get_by_label("Protocol").select_option("spencer_chase")
    result = submit(page, "Simulate")
    summary = service.ask("/equivalence/simulate", {"agents": 200})
    expect(result.locator("strong")).to_have_text(f"{summary['derived']['accuracy']:.1%}")
    assert result.locator(".heat td.baseline").count() == 6
    page.emulate_media(color_scheme="dark")
    require_accessible(page)
