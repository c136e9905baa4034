"""Loading a cohort beside a plain `pandas.read_csv` of the same file. Both use every core."""

import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

from benchmarks.timing import best_seconds, print_table
from trajecta.cohort.writing import write_csv
from trajecta.reading import read_cohort
from trajecta.reading.source import Source

VISITS_A_PERSON = 5
VOLUMES = {"hippocampus": 7e3, "ventricles": 4e4, "whole_brain": 1e6, "icv": 1.5e6}


def canonical(visits, extra_measures=0):
    rng = np.random.default_rng(0)
    person, visit = np.divmod(np.arange(visits), VISITS_A_PERSON)
    columns = {
        "subject": pd.Series(person).map("P{:07d}".format),
        "age": (rng.uniform(55, 85, visits)[person] + visit + rng.uniform(0, 0.3, visits)).round(2),
        "diagnosis": rng.choice(["CN", "MCI", "Dementia", None], visits),
        "sex": np.where(person % 2, "F", "M"),
        "education": 8 + person % 12,
        "mmse": np.where(rng.random(visits) < 0.1, np.nan, rng.integers(15, 31, visits)),
        "adas13": rng.uniform(0, 60, visits).round(2),
    }
    sizes = VOLUMES | {f"region{number}_volume": 5e3 for number in range(extra_measures)}
    for name, size in sizes.items():
        columns[name] = (size * rng.uniform(0.8, 1.2, visits)).round(1)
    return pd.DataFrame(columns)


def with_dates(table):
    born = pd.Timestamp("1930-01-01") + pd.to_timedelta(table.index // VISITS_A_PERSON % 5000, "D")
    seen = born + pd.to_timedelta((table["age"] * 365.25).round().to_numpy(), "D")
    return table.drop(columns="age").assign(birth_date=born.date, visit_date=seen.date)


def as_adnimerge(table):
    baseline = table.groupby("subject")["age"].transform("first")
    names = {"subject": "RID", "diagnosis": "DX", "sex": "PTGENDER", "education": "PTEDUCAT"}
    return table.assign(age=baseline, Years_bl=(table["age"] - baseline).round(2)).rename(
        columns=names
    )


def write_with_decimal_commas(table, path):
    cells = table.astype("str").apply(lambda column: column.str.replace(".", ",", regex=False))
    options = csv.WriteOptions(delimiter=";", quoting_style="none")
    csv.write_csv(pa.Table.from_pandas(cells, preserve_index=False), path, options)


def cases():
    million = canonical(1_000_000)
    yield "canonical", million[:100_000], write_csv, {}
    yield "canonical", million, write_csv, {}
    yield "canonical, shuffled", million.sample(frac=1, random_state=0), write_csv, {}
    yield "dates and birth dates", with_dates(million), write_csv, {}
    yield "ADNIMERGE", as_adnimerge(million), write_csv, {}
    yield "decimal commas", million, write_with_decimal_commas, {"sep": ";", "decimal": ","}
    yield "many measures", canonical(100_000, extra_measures=120), write_csv, {}


def main():
    wall_seconds = partial(best_seconds, repeats=4, clock=time.perf_counter)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "visits.csv")
        for name, table, write, options in cases():
            write(table, path)
            plain = wall_seconds(partial(pd.read_csv, path, **options))
            ours = wall_seconds(partial(read_cohort, [Source(visits=path.name)], path.parent))
            rows.append((name, f"{len(table):,}", table.shape[1], plain, ours, ours / plain))
    header = ("File", "Visits", "Columns", "read_csv, s", "Trajecta, s", "Ratio")
    print_table("Loading and validating a cohort", header, rows)


if __name__ == "__main__":
    main()
