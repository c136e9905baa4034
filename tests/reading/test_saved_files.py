"""A file as people save it gives the same cohort as the clean one."""

import csv
import io
from datetime import date, timedelta

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from tests.reading.studies import assert_flow_adds_up, assert_table, plain, write
from trajecta.cohort.simulator import SimulatorSettings, simulate_cohort
from trajecta.cohort.writing import write_csv
from trajecta.reading import describe_source, read_file

HEADER = ["subject", "visit_date", "birth_date", "diagnosis", "site", "mmse", "hippocampus"]
ROWS = [
    ["007", date(2015, 3, 4), date(1940, 5, 21), "CN", "Zürich", 29, 7123.5],
    ["007", date(2016, 3, 24), date(1940, 5, 21), "MCI", "Zürich", 27, 7010.25],
    ["7", date(2015, 7, 14), date(1938, 1, 2), "MCI", "Liège", None, 6500.125],
    ["7", date(2017, 8, 1), date(1938, 1, 2), "Dementia", "Liège", 21, 6100.0],
]
EXPECTED = """
subject,age,diagnosis,site,mmse,hippocampus
007,74.78439,CN,Zürich,29,7123.5
007,75.84120,MCI,Zürich,27,7010.25
7,77.52772,MCI,Liège,,6500.125
7,79.57837,Dementia,Liège,21,6100
"""
DATES = ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%Y%m%d"]
DATES += ["%d-%b-%y", "%m/%d/%y", "%Y-%m-%d 00:00:00"]
NUMBERS = [
    str,
    lambda number: str(number).replace(".", ","),
    lambda number: f"{number:,}",
    lambda number: f"{number:,}".translate(str.maketrans(".,", ",.")),
    lambda number: f"{number:e}",
]
STYLES = st.fixed_dictionaries(
    {
        "delimiter": st.sampled_from(",;\t"),
        "encoding": st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
        "line_end": st.sampled_from(["\n", "\r\n", "\r"]),
        "quoting": st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        "dates": st.sampled_from(DATES),
        "numbers": st.sampled_from(NUMBERS),
        "case": st.sampled_from([str, str.upper, str.lower, str.title]),
        "padding": st.sampled_from(["", " "]),
        "blank": st.sampled_from(["", "NA", "n/a"]),
        "titles": st.sampled_from([[], [["Subject visit date and age"], []], [["Site:", "all"]]]),
        "empty_row": st.sampled_from([None, [], [""] * len(HEADER)]),
    }
)


def saved(path, rows, style):
    def cell(value):
        if isinstance(value, date):
            value = value.strftime(style["dates"])
        elif isinstance(value, float):
            value = style["numbers"](value)
        elif value in (*HEADER, "CN", "MCI", "Dementia"):
            value = style["case"](value)
        return f"{style['padding']}{style['blank'] if value is None else value}{style['padding']}"

    lines = [[cell(value) for value in row] for row in (HEADER, *rows)]
    if style["empty_row"] is not None:
        lines.insert(2, style["empty_row"])
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=style["delimiter"],
        lineterminator=style["line_end"],
        quoting=style["quoting"],
    ).writerows([*style["titles"], *lines])
    path.write_bytes(text.getvalue().encode(style["encoding"]))
    return path


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("saved") / "visits.csv"


@pytest.mark.parametrize("dates", DATES)
@given(style=STYLES, rows=st.permutations(ROWS))
def test_any_way_of_saving_gives_the_same_cohort(path, dates, style, rows):
    assert_table(describe_source(saved(path, rows, style | {"dates": dates})).cohort, EXPECTED)


def test_a_workbook_with_a_title_and_a_sheet_of_notes(tmp_path):
    book = Workbook()
    book.active.append(["Exported for the study"])
    sheet = book.create_sheet("visits")
    for row in (["Memory clinic"], [], HEADER, *([int(row[0]), *row[1:]] for row in ROWS)):
        sheet.append(row)
    sheet["A4"].number_format = sheet["A5"].number_format = "000"
    book.save(tmp_path / "visits.xlsx")
    assert_table(describe_source(tmp_path / "visits.xlsx").cohort, EXPECTED)


def test_parquet(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER).astype({"diagnosis": "category", "mmse": "Int64"})
    frame.assign(visit_date=pd.to_datetime(frame["visit_date"])).to_parquet(tmp_path / "v.parquet")
    assert_table(describe_source(tmp_path / "v.parquet").cohort, EXPECTED)


def test_spreadsheet_serial_dates(tmp_path):
    born, seen = 14752, 42067
    cohort = read_file(write(tmp_path / "v.csv", f"id,date,dob\na,{seen},{born}\n"))
    assert cohort.visits["age"][0] == timedelta(seen - born) / timedelta(365.25)


def test_an_age_that_is_repeated_is_advanced_by_the_clock(tmp_path):
    text = "id,age,days,mmse\na,70,0,29\na,70,1461,25\nb,60.2,0,30\nb,61.3,365,29\n"
    expected = "subject,age,mmse\na,70,29\na,74,25\nb,60.2,30\nb,61.3,29"
    assert_table(read_file(write(tmp_path / "v.csv", text)), expected)


def test_dates_that_are_not_needed_need_not_be_settled(tmp_path):
    text = "id,age,date,mmse\na,70,03/04/2015,29\na,71,03/04/2016,25\n"
    assert_table(read_file(write(tmp_path / "v.csv", text)), "subject,age,mmse\na,70,29\na,71,25")


def test_a_note_that_looks_like_a_decimal_comma_changes_no_number(tmp_path):
    text = 'id,age,lh_insula_thickness,codes\na,70.5,2.768,"1,2"\na,71.5,2.701,"3,4"\n'
    visits = read_file(write(tmp_path / "v.csv", text)).visits
    assert visits["lh_insula_thickness"].tolist() == [2.768, 2.701]


def test_a_site_in_two_letter_cases_is_one_site(tmp_path):
    cohort = read_file(write(tmp_path / "v.csv", "id,age,site\na,70,Lund\na,71,LUND \nb,70,Lund\n"))
    assert_table(cohort, "subject,age,site\na,70,Lund\na,71,Lund\nb,70,Lund")


IDS = st.text("=+-@'\",;0 7aNAé\t", min_size=1, max_size=5).filter(
    lambda text: text == text.strip()
)


@given(
    ids=st.lists(IDS, min_size=1, max_size=6, unique=True),
    value=st.floats(-1e30, 1e30, allow_subnormal=False),
)
def test_what_is_written_stays_text_and_reads_back(path, ids, value):
    table = pd.DataFrame({"subject": sorted(ids), "age": 70.125, "score": value})
    write_csv(table, path)
    with path.open(newline="", encoding="utf-8") as file:
        assert not any(row[0].startswith(("=", "+", "-", "@")) for row in csv.reader(file))
    cohort = read_file(path)
    pd.testing.assert_frame_equal(cohort.visits, table, check_exact=True)
    assert_flow_adds_up(cohort)


def test_a_simulated_cohort_reads_back_whole_and_still_simulated(path):
    simulated = simulate_cohort(SimulatorSettings(people=40, snps=0))
    write_csv(simulated.visits, path)
    cohort = describe_source(path).cohort
    assert cohort.simulated
    pd.testing.assert_frame_equal(plain(cohort.visits), plain(simulated.visits), check_dtype=False)
