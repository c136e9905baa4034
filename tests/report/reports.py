"""Making quick reports, and reading them as a person would."""

import re
from dataclasses import replace
from html import unescape

from tests.training.fitting import train
from trajecta.report.documents import run_report
from trajecta.report.findings import ReportSettings
from trajecta.training.leaderboard import SelectionSettings, rank

SETTINGS = ReportSettings(resamples=200, imaging_model={"family": "last_visit"})
SCORES = ["subject", "age", "diagnosis", "death_age", "adas13", "mmse"]


def with_visits(study, visits, **changes):
    return replace(study, cohort=replace(study.cohort, visits=visits), **changes)


def reported(study, names=("last_visit",), settings=SETTINGS):
    """Every model is the quick `last_visit` family, whatever it is called."""
    board = rank(study, dict.fromkeys(names, train(study, "last_visit")), SelectionSettings())
    return run_report([study], {study.name: board}, {}, settings)


def text(page):
    return _words(page.decode().partition("<body>")[2])


def table(page, name):
    """The cells of the first table of that name, by row."""
    content = page.decode().partition(f'aria-label="{name}"')[2].partition("</table>")[0]
    return [
        [_words(cell) for cell in re.findall(r"<t[hd]\b[^>]*>(.*?)</t[hd]>", row, re.DOTALL)]
        for row in content.split("<tr")[1:]
    ]


def _words(html):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", html)).split())
