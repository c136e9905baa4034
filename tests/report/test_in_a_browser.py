import re
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import sync_playwright

from tests.report.reports import SETTINGS
from tests.serving.test_page import OFFLINE
from tests.training.fitting import train
from trajecta.cohort.tasks import Task
from trajecta.report.documents import run_report
from trajecta.training.leaderboard import SelectionSettings, rank

SCRIPT = '"</style><script>alert($1$)</script>'
MIN_POINTS = 7


@pytest.fixture(scope="module")
def report(plain):
    """Two tasks, with markup for the names of the study, a measure and the sites."""
    sites = np.where(plain.cohort.histories.person % 2, SCRIPT, "<img src=x>")
    visits = plain.cohort.visits.rename(columns={"adas13": SCRIPT}).assign(site=sites)
    first = replace(plain, cohort=replace(plain.cohort, visits=visits, study=SCRIPT))
    studies = [first, replace(first, name="next_diagnosis", task=Task(kind="next_diagnosis"))]
    boards = {
        own.name: rank(own, {"last_visit": train(own, "last_visit")}, SelectionSettings())
        for own in studies
    }
    return run_report(studies, boards, {}, SETTINGS)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module")
def address(report, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_bytes(report.page)
    return path.as_uri()


@pytest.fixture(scope="module")
def page(browser, address):
    page = browser.new_page(bypass_csp=True)  # for the accessibility check's script
    page.goto(address)
    return page


def test_the_page_opens_offline_without_errors_and_names_stay_text(browser, address, report):
    assert all(b"<script" not in file for file in (report.plots | report.cards).values())
    complaints, requests, page = [], [], browser.new_page()
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda complaint: complaints.append(complaint))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(address)
    assert page.locator("script").count() == 0
    assert page.title() == f"Evidence report: {SCRIPT}"
    # In each task, a measure is described and swapped, and a site is a subgroup.
    assert page.get_by_role("rowheader", name=SCRIPT, exact=True).count() == 6
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [address]


def test_a_phone_shows_the_verdict_first_and_keeps_row_names_in_view(page):
    for width in (1280, 360):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator(".verdict").first.bounding_box()["y"] < 700
    scroll = "tables => tables.filter(table => (table.scrollLeft = 999) && table.scrollLeft).length"
    assert page.locator(".scroll").evaluate_all(scroll) > 0
    edges = "names => names.map(name => name.getBoundingClientRect().left)"
    names = page.locator("tr:not(.factor) > th:first-child, .factor span")
    assert min(names.evaluate_all(edges)) >= 0


def test_the_page_passes_an_accessibility_check(page):
    page.set_viewport_size({"width": 360, "height": 800})
    found = Axe().run(page)
    assert found.violations_count == 0, found.generate_report()


def test_every_section_names_its_task_and_has_a_link(page):
    for task in ("mci_to_dementia", "next_diagnosis"):
        headings = page.locator(f"#task-{task} h3").all_inner_texts()
        assert headings
        assert all(heading.endswith(task) for heading in headings)
        follow = "links => links.map(a => document.getElementById(a.hash.slice(1)).innerText)"
        targets = page.locator(f"#task-{task} nav a").evaluate_all(follow)
        assert targets == [*headings, "Forecasts", "Method"]


def test_every_printed_page_names_its_task_and_run_in_legible_type(page, report, tmp_path):
    if not shutil.which("pdftohtml"):
        pytest.skip("pdftohtml is not on PATH")
    page.pdf(path=tmp_path / "report.pdf", prefer_css_page_size=True)
    # Sizes are given as whole numbers, so the zoom supplies their decimals.
    command = "pdftohtml", "-xml", "-i", "-stdout", "-zoom", "3", tmp_path / "report.pdf"
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert min(map(int, re.findall(r'<fontspec [^>]*size="(\d+)"', printed))) >= 3 * MIN_POINTS
    sheets = [re.sub(r"<[^>]+>", "", sheet) for sheet in printed.split("<page ")[1:]]
    assert all(report.evidence["next_diagnosis"]["run"] in sheet for sheet in sheets)
    heads = "Evidence report: mci_to", "mci_to_dementia: From MCI", "next_diagnosis: The diagnosis"
    found = np.array([[head in sheet for head in heads] for sheet in sheets])
    assert (found.sum(axis=1) == 1).all()
    assert (found.sum(axis=0) > 1).all()
