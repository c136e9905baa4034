"""Writing small made-up files, and comparing what is read with what is expected."""

import io
from textwrap import dedent

import pandas as pd
import pytest

from trajecta.cohort.table import TEXT_COLUMNS
from trajecta.reading import ReadingError, describe_source

NOT_LOST = ("read", "in the cohort")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"), encoding="utf-8")
    return path


def plain(visits):
    """Without `year`, which only a file with dates gives."""
    visits = visits.drop(columns="year", errors="ignore")
    return visits.astype({name: "str" for name in TEXT_COLUMNS if name in visits})


def assert_table(cohort, expected):
    """The same columns and cells, with ages to within an hour, and every lost row in the flow."""
    table = pd.read_csv(io.StringIO(dedent(expected)), dtype=dict.fromkeys(TEXT_COLUMNS, "str"))
    table = table.astype({name: float for name in table if name not in TEXT_COLUMNS})
    pd.testing.assert_frame_equal(plain(cohort.visits), table, rtol=0, atol=1e-4)
    assert_flow_adds_up(cohort)


def assert_flow_adds_up(cohort):
    lost = sum(step.visits for step in cohort.flow if step.what not in NOT_LOST)
    assert cohort.flow[0].visits - lost == cohort.flow[-1].visits == len(cohort.visits)


def counted(cohort, words):
    """The people, visits and values of the one flow step that holds these words."""
    (step,) = (step for step in cohort.flow if words in step.what)
    return step.people, step.visits, step.values


def problems(path, *format, **options):
    with pytest.raises(ReadingError) as caught:
        describe_source(path, *format, **options)
    return caught.value.problems
