import pandas as pd

from trajecta.cohort.writing import write_csv


def test_a_table_in_parts_gives_the_same_file(tmp_path):
    table = pd.DataFrame({"subject": ["a", "=b", None], "risk": [0.1, None, 0.3]})
    write_csv(table, tmp_path / "whole.csv")
    write_csv(iter([table[:1], table[1:]]), tmp_path / "parts.csv")
    expected = '"subject","risk"\n"a",0.1\n"\'=b",\n,0.3\n'
    assert (tmp_path / "whole.csv").read_text() == (tmp_path / "parts.csv").read_text() == expected
