"""A file read in parts gives the same people and the same problems as when it is read whole."""

import csv

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from tests.reading.studies import plain
from trajecta.reading import ReadingError, containers, read_file
from trajecta.reading.parts import read_in_parts
from trajecta.reading.request import Request

OPTIONS = {"measures": ["mmse", "grip"], "covariates": ["smoking"]}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(containers, "BLOCK_BYTES", 6000)
    monkeypatch.setattr(containers, "BLOCK_CELLS", 800)


def shuffled(seed=0):
    rng = np.random.default_rng(seed)
    person, visit = np.divmod(np.arange(450), 3)
    columns = {
        "id": [f"é{number}" for number in person],
        "dob": "1940-01-01",
        "date": [f"0{1 + at % 9}/0{1 + at % 7}/{2010 + at}" for at in visit + person % 5],
        "site": rng.choice(["Lund", "LUND", "Oslo"], 450, p=[0.5, 0.3, 0.2]),
        "smoking": np.where(person % 2, "never", "former"),
        "mmse": rng.integers(15, 31, 450).astype(float),
        "grip": rng.uniform(10, 40, 450).round(3),
        "note": rng.choice(["", 'said "no",\nand left'], 450),
    }
    table = pd.DataFrame(columns).sample(frac=1, random_state=seed, ignore_index=True)
    table.loc[449, "date"] = "25/12/2020"  # the only sign that the day comes first
    return pd.concat([table, table[:5]], ignore_index=True)


def in_parts(path):
    with read_in_parts(path, Request(**OPTIONS)) as parts:
        return list(parts)


WRITERS = {
    "CSV": lambda table, path: table.to_csv(path, index=False),
    "sorted": lambda table, path: table.sort_values("id").to_csv(path, index=False),
    "German Excel": lambda table, path: table.to_csv(
        path, sep=";", decimal=",", encoding="cp1252", lineterminator="\r\n"
    ),
    "UTF-16": lambda table, path: table.to_csv(path, sep="\t", encoding="utf-16"),
    "a stray quote": lambda table, path: table.assign(note=["5'10\"", *[""] * 454]).to_csv(
        path, quoting=csv.QUOTE_NONE, quotechar="|"
    ),
    "Parquet": lambda table, path: table.to_parquet(path, row_group_size=130),
    "SPSS": pyreadstat.write_sav,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_the_parts_are_the_whole(tmp_path, writer):
    WRITERS[writer](shuffled(), path := tmp_path / "visits")
    parts, whole = in_parts(path), read_file(path, **OPTIONS)
    assert len(parts) > 3
    assert max(len(part.visits) for part in parts) < 200
    joined = pd.concat([plain(part.visits).astype({"smoking": "str"}) for part in parts])
    expected = plain(whole.visits).astype({"smoking": "str"})
    pd.testing.assert_frame_equal(joined.reset_index(drop=True), expected, check_exact=True)


def test_the_problems_are_the_wholes(tmp_path):
    table = shuffled().astype({"mmse": object})
    table.loc[10::12, "mmse"] = 88
    table.loc[[7, 400], "grip"] = -9, 999
    table.loc[300, "mmse"], table.loc[200, "id"], table.loc[454, "grip"] = "abc", "", 11
    table.to_csv(path := tmp_path / "visits.csv", index=False)
    with path.open("a") as file:
        file.write("short,row\n")
    with pytest.raises(ReadingError) as whole:
        read_file(path, **OPTIONS)
    with pytest.raises(ReadingError) as parts:
        in_parts(path)
    assert len(whole.value.problems) == 6
    assert parts.value.problems == whole.value.problems
