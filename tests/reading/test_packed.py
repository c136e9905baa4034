"""A small file may not unpack into a large table."""

import io

import pandas as pd
import pyreadstat
import pytest
from openpyxl import Workbook

from trajecta.reading import ReadingError, read_file

LIMIT = 200_000


def saved(kind, table, folder):
    path = folder / f"visits.{kind}"
    if kind == "zsav":
        pyreadstat.write_sav(table, path, compress=True)
    else:
        getattr(table, "to_excel" if kind == "xlsx" else "to_parquet")(path, index=False)
    return path.read_bytes()


@pytest.mark.parametrize("kind", ["xlsx", "parquet", "zsav"])
def test_repeated_text_counts_each_time(kind, tmp_path):
    table = pd.DataFrame({"subject": [f"s{n}" for n in range(300)], "age": 70.0, "mmse": 28.0})
    small = saved(kind, table.assign(site="x"), tmp_path)
    assert len(read_file(small, max_unpacked=LIMIT).visits) == 300
    large = saved(kind, table.assign(site="x" * 1000), tmp_path)
    assert len(large) < LIMIT / 10
    with pytest.raises(ReadingError, match="once unpacked, and the limit is 200,000"):
        read_file(large, max_unpacked=LIMIT)


@pytest.mark.parametrize("cell", ["XFD3", "A1000000"])
def test_a_far_cell_counts_the_empty_ones_before_it(cell):
    book, content = Workbook(), io.BytesIO()
    book.active.append(["subject", "age", "mmse"])
    book.active[cell] = 1
    book.save(content)
    with pytest.raises(ReadingError, match="once unpacked"):
        read_file(content.getvalue(), max_unpacked=LIMIT)


def test_a_blank_whole_is_the_sum_of_its_sides():
    text = b"subject,age,hippocampus,left_hippocampus,right_hippocampus\n"
    text += b"a,70,7000,1,1\na,71,,3400,3500\na,72,,3300,\n"
    values = read_file(text, measures=["hippocampus"]).visits["hippocampus"]
    assert values.fillna(0).tolist() == [7000, 6900, 0]
