import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.serving.servers import TOKEN
from trajecta.cohort.writing import write_csv

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]
CLEAN = "subject,age,sex,mmse\ns1,70.5,F,29\ns1,71.5,F,\ns1,72.5,F,24.5\n"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, service):
    """Signed in. Afterwards: no script failed, and nothing was asked of another host."""
    with browser.new_page(viewport={"width": 380, "height": 800}) as page:
        hosts, errors = set(), []
        page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda message: errors.append(message.text))
        page.goto(str(service.client.base_url))
        page.get_by_label("token").fill(TOKEN)
        page.get_by_role("button", name="Continue").click()
        expect(page.locator("#sign-in")).to_be_hidden()
        yield page
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
    assert hosts == {service.client.base_url.netloc.decode()}
    assert [error for error in errors if "responded with a status of 4" not in error] == []


def submit(page, button):
    page.get_by_role("button", name=button, exact=True).click()
    result = page.locator("section:visible .result")
    expect(result).to_have_attribute("aria-busy", "false")
    return result


def predict(page, text):
    page.get_by_label("Visits").fill(text)
    return submit(page, "Predict")


def test_the_example_gives_a_risk_its_drivers_and_trajectories(page):
    result = submit(page, "Predict")
    expect(result).to_contain_text("risk of dementia within 3 years")
    expect(result).to_contain_text("simulated data")
    expect(result).to_contain_text("version 3")
    assert result.locator(".track").count() == result.locator("svg .person").count() == 6


def test_an_uploaded_file_gives_the_services_risks(page, service, cohort, people, tmp_path):
    write_csv(cohort.visits[: cohort.offsets[3]], tmp_path / "visits.csv")
    page.locator("input[type=file]").set_input_files(tmp_path / "visits.csv")
    predictions = service.ask("/predict", {"subjects": people[:3]})["predictions"]
    expect(page.locator("td:nth-child(3)")).to_have_text([f"{p['risk']:.1%}" for p in predictions])
    page.get_by_role("button", name=predictions[2]["subject"]).click()
    expect(page.locator(".headline strong")).to_have_text(f"{predictions[2]['risk']:.1%}")


def test_tables_as_people_save_them_read_alike(page):
    expected = predict(page, CLEAN).locator(".headline").inner_text()
    for text in [
        "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,\r\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("subject,age,sex,mmse", 'Subject, "Age" ,SEX,MMSE').replace("F,\n", "F,NA\n"),
        CLEAN.replace("mmse", "mmse,notes").replace("29", '29,"late, ""tired""\nand cross"'),
    ]:
        assert predict(page, text).locator(".headline").inner_text() == expected


def test_mistakes_are_named_and_text_stays_text(page):
    for text, words in {
        CLEAN.replace("24.5", "high"): 'Row 4 has "high" for mmse',
        CLEAN.replace("24.5", "24,5"): "Row 4 has more cells",
        CLEAN.replace("age", "years"): "no column age",
        CLEAN.replace("29", "99"): "mmse is 99",
        CLEAN.replace("72.5,F", "72.5,X"): "s1 at age 72.5, sex: Input should be one of F, M",
    }.items():
        expect(predict(page, text).get_by_role("alert")).to_contain_text(words)
    result = predict(page, CLEAN.replace("s1", "<img src=x>"))
    expect(result.locator("h2").first).to_have_text("<img src=x>, at age 72.5")


def test_a_sequence_is_recalled_from_the_example_cue(page, sequences):
    page.get_by_role("link", name="Sequence recall").click()
    result = submit(page, "Recall")
    expect(result.locator("h2")).to_have_text("Verified")
    expect(result.locator(".sequence")).to_have_text(" ".join(map(str, sequences[0])))


def test_a_protocol_is_simulated(page, service):
    page.get_by_role("link", name="Equivalence").click()
    page.get_by_label("Protocol").select_option("spencer_chase")
    result = submit(page, "Simulate")
    summary = service.ask("/equivalence/simulate", {"agents": 200})
    expect(result.locator("strong")).to_have_text(f"{summary['derived']['accuracy']:.1%}")
    assert result.locator(".heat td.baseline").count() == 6
