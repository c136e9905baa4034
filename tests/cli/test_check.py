import json

import pytest
from click.testing import CliRunner

from trajecta.cli.main import main

VISITS = """\
ID,Age,Diagnosis,MMSE,Notes
=1+1,70,CN,29,seen
=1+1,72,Dementia,,seen
007,60,CN,30,seen
007,65,CN,28,seen
007,65,CN,28,seen
"""


def check(*arguments):
    return CliRunner().invoke(main, ["check", *map(str, arguments)])


@pytest.fixture
def visits(tmp_path):
    (tmp_path / "visits.csv").write_text(VISITS)
    return tmp_path / "visits.csv"


def test_the_flow_missingness_and_events(visits):
    summary = json.loads(check(visits, "--json").stdout)
    assert [(step["what"], step["visits"]) for step in summary["flow"] if step["visits"]] == [
        ("read", 5),
        ("rows merged into another row of the same visit", 1),
        ("in the cohort", 4),
    ]
    assert summary["measures"] == {"mmse": {"missing": 0.25, "people": 2, "min": 28, "max": 30}}
    assert summary["left_out"] == {"Notes": "is not numeric"}
    task = summary["tasks"]["normal_to_dementia"]
    people = {step["what"]: step["people"] for step in task["flow"]}
    assert (people["at risk"], people["converted"]) == (2, 1)
    assert "too few events" in task["cannot_train"]
    text = check(visits).stdout
    assert all(words in text for words in ("2 people, 4 visits", "at risk", "25.0%", "Notes"))


def test_the_table_that_it_writes_is_canonical_and_checks_to_itself(visits):
    first, second = visits.with_name("first.csv"), visits.with_name("second.csv")
    assert check(visits, "--out", first).exit_code == check(first, "--out", second).exit_code == 0
    assert first.read_text().splitlines() == [
        '"subject","age","diagnosis","mmse"',
        '"007",60,"CN",30',
        '"007",65,"CN",28',
        '"\'=1+1",70,"CN",29',
        '"\'=1+1",72,"Dementia",',
    ]
    assert second.read_bytes() == first.read_bytes()


def test_problems_exit_2_and_write_nothing(visits):
    visits.write_text(VISITS.replace("29", "88").replace("60,CN", "60,fine"))
    result = check(visits, "--json", "--out", visits.with_name("out.csv"))
    assert result.exit_code == 2
    found = [(each["column"], each["rows"]) for each in json.loads(result.stdout)["problems"]]
    assert sorted(found) == [("Diagnosis", [4]), ("MMSE", [2])]
    assert "column MMSE, row 2 ('88'): is not a possible mmse (0 to 30)" in result.stderr
    assert not visits.with_name("out.csv").exists()


def test_an_input_is_never_overwritten(visits):
    assert check(visits, "--out", visits).exit_code == 2
    assert check(visits.parent, "--out", visits).exit_code == 2
    assert visits.read_text() == VISITS


def test_an_unknown_format_suggests_the_near_one(visits):
    assert "Did you mean 'paquid'" in check(visits, "--format", "paqid").stderr
