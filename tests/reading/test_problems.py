"""What is wrong or ambiguous is refused, by file, row and column."""

import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.studies import assert_flow_adds_up, problems, write
from trajecta.errors import UserError
from trajecta.reading import describe_source, read_file, workbooks
from trajecta.reading.files import MAX_BYTES


def test_every_problem_is_given_at_once_with_the_files_own_row_numbers(tmp_path):
    text = """
    Memory clinic

    Subject,Age,Diagnosis,MMSE
    a,70,CN,88

    a,71,maybe,28
    a,72,CN
    b,seventy,CN,inf
    ,60,CN,30
    c,,CN,30
    d,80,CN,27
    d,80,MCI,27
    """
    path = write(tmp_path / "visits.csv", text)
    found = problems(path)
    assert {problem.file for problem in found} == {str(path)}
    assert {(problem.column, problem.rows, problem.cells) for problem in found} == {
        ("MMSE", (4, 8), ("88", "inf")),
        ("Diagnosis", (6,), ("maybe",)),
        (None, (7,), ()),
        ("Age", (8,), ("seventy",)),
        ("Subject", (9,), ()),
        ("Age", (10,), ()),
        ("Diagnosis", (11, 12), ("CN", "MCI")),
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("id,date,dob\na,03/04/2015,1940-01-01", "the day or the month comes first"),
        ("id,date,dob\na,13/04/2015,01/13/1940\na,03/04/2016,01/13/1940", "day or the month"),
        ("id,date,dob\na,2015-02-30,1940-01-01", "is not a date"),
        ("id,date,dob\na,1930-01-01,1940-01-01", "age outside 0 to 125"),
        ("id,date,dob\na,2015-01-01,1940-01-01\na,2016-01-01,1941-01-01", "values of birth_date"),
        ("id,date,mmse\na,2015-01-01,29", "has no age"),
        ('id,age,hippocampus\na,70,"7,123"', "decimals or thousands"),
        ("id,age,mmse\na,70,29\na,70,25", "different values of mmse at one visit"),
        ("id,age,score\na,70,1\na,71,2\na,72,#DIV/0!", "is not a number"),
        ("id,age,sex\na,70,1", "none of the labels for sex"),
        ("id,age,death_age\na,70,60", "before this visit's age"),
        ("id,age,MMSE,mmse\na,70,29,28", "MMSE and mmse have one meaning but differ"),
        ('id,age,note\na,70,"said\nb,71,x\nc,72,y\n', "quote that is never closed"),
        ("name,age\na,70", "no column holds the person's id"),
        ("id,mmse\na,29", "no column holds the visit's age"),
        ("id,age,mmse\n", "no visits below its header"),
        ("", "no header row"),
        ("\0\1\2", "not a text table"),
        ("PAR1 cut short", "damaged Parquet"),
        ("PK\x03\x04 cut short", "not an xlsx workbook"),
    ],
)
def test_the_message_names_the_cause(tmp_path, text, message):
    (problem,) = problems(write(tmp_path / "visits.csv", text))
    assert message in str(problem)


def test_date_order_settles_ambiguous_dates(tmp_path):
    path = write(tmp_path / "visits.csv", "id,date,dob\na,03/04/2015,1940-03-04")
    day_first, month_first = (
        read_file(path, date_order=order).visits["age"][0] for order in ("day_first", "month_first")
    )
    assert (day_first - month_first) * 365.25 == pytest.approx(30)


def test_a_long_list_of_rows_is_cut_and_counted(tmp_path):
    rows = "".join(f"p{number},70,99\n" for number in range(500))
    (problem,) = problems(write(tmp_path / "visits.csv", f"id,age,mmse\n{rows}"))
    assert (problem.count, len(problem.rows)) == (500, 20)
    assert "and 480 more" in str(problem)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    for path in (tmp_path / "huge.csv", tmp_path):
        assert "the limit is 2,000,000,000" in str(problems(path)[0])


def test_a_workbook_is_limited_by_its_unpacked_size(tmp_path, monkeypatch):
    monkeypatch.setattr(workbooks, "MAX_WORKBOOK_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "small.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/worksheets/sheet1.xml", " " * 10_001)
    assert "once unpacked" in str(problems(tmp_path / "small.xlsx")[0])


CELLS = [
    "a",
    "b",
    "70",
    "71.5",
    "1,5",
    "-4",
    "",
    " ",
    "NA",
    '"',
    "CN",
    "F",
    "2015-03-04",
    "1940",
    "é",
]
HEADERS = ["age", "date", "dob", "days", "diagnosis", "sex", "site", "mmse", "score", "age_1", ""]


@pytest.mark.parametrize("width", [1, 2, 3, 4])
@given(data=st.data())
def test_any_table_is_read_in_full_or_refused_with_a_message(tmp_path_factory, width, data):
    header, row = (
        st.lists(st.sampled_from(each), min_size=width, max_size=width) for each in (HEADERS, CELLS)
    )
    lines = [
        ["id", *data.draw(header)],
        *(["a", *cells] for cells in data.draw(st.lists(row, max_size=4))),
    ]
    path = write(tmp_path_factory.getbasetemp() / "any.csv", "\n".join(map(";".join, lines)))
    try:
        cohort = describe_source(path).cohort
    except UserError as error:
        message = str(error)
    else:
        message = path.name
        assert_flow_adds_up(cohort)
    assert path.name in message


def test_rows_keep_their_numbers_far_down_a_large_file(tmp_path):
    rows = [f"person{number:06d},70,29" for number in range(150_000)]
    rows[140_000], rows[145_000], rows[149_000] = "", "short,70", "wrong,70,88"
    found = problems(write(tmp_path / "visits.csv", "\n".join(["id,age,mmse", *rows])))
    assert [problem.rows for problem in found] == [(145_002,), (149_002,)]
