"""A study that grows: its exports are merged, and the same people are never pooled twice."""

import numpy as np
import pandas as pd
import pytest

from tests.reading.studies import plain, write
from trajecta.errors import UserError
from trajecta.reading import read_cohort
from trajecta.reading.pooling import read_studies
from trajecta.reading.source import Source


def study(seed, people=120, whole_years=False):
    rng = np.random.default_rng(seed)
    person, visit = np.divmod(np.arange(people * 4), 4)
    age = rng.normal(72, 6, people)[person] + visit + rng.uniform(0, 0.2, len(person))
    columns = {
        "id": person,
        "age": np.floor(age + visit) if whole_years else age.round(2),
        "sex": rng.choice(["F", "M"], people)[person],
        "mmse": rng.integers(26, 31, len(person)),
        "visit": visit,
    }
    return pd.DataFrame(columns)


def sources(folder, tables, names, **options):
    for number, table in enumerate(tables):
        table.to_csv(folder / f"{number}.csv", index=False)
    return [Source(visits=f"{n}.csv", study=name, **options) for n, name in enumerate(names)]


def read(folder, *tables, names="aaa", **options):
    return read_cohort(sources(folder, tables, names[: len(tables)], **options), folder)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cumulative", [True, False])
def test_the_exports_together_are_the_whole_study(tmp_path, seed, cumulative):
    whole = study(seed)
    quarter = (whole["visit"] + whole["id"] // 40).clip(1, 3)
    exports = [whole[quarter <= n if cumulative else quarter == n] for n in (1, 2, 3)]
    merged = read(tmp_path, *exports)
    pd.testing.assert_frame_equal(plain(merged.visits), plain(read(tmp_path, whole).visits))
    assert merged.study == "a"


def test_a_cumulative_export_corrects_and_says_what_it_changed(tmp_path):
    first = study(0).assign(followup_age=110.0, event_age=np.nan)
    later = first[(first["id"] != 5) & (first.index != 1)].astype({"mmse": float})
    later.loc[[8, 12], "mmse"] = 3, np.nan
    later.loc[later["id"] == 7, ["followup_age", "event_age"]] = np.nan, 105
    later.loc[999] = [500, 66, "F", 30, 0, 70, np.nan]
    (merged,) = read_studies(sources(tmp_path, [first, later], "aa"), tmp_path)
    expected = read(tmp_path, pd.concat([later, first[first["id"] == 5]]))
    pd.testing.assert_frame_equal(plain(merged.cohort.visits), plain(expected.visits))
    changes = merged.changes
    assert changes.cumulative
    assert (changes.new_people, changes.absent_people) == (["500"], ["5"])
    assert (changes.with_removed_visits, changes.with_changed_values) == (["0"], ["2", "3", "7"])
    assert changes.changed_values == {"mmse": 2, "event_age": 1, "followup_age": 1}


def test_a_corrected_birth_year_leaves_no_visit_at_its_old_age(tmp_path):
    first = study(0)
    later = first.assign(age=first["age"] - 10 * (first["id"] == 3))
    merged = read(tmp_path, first, later)
    pd.testing.assert_frame_equal(plain(merged.visits), plain(read(tmp_path, later).visits))


def test_a_column_that_an_export_renames_is_named(tmp_path):
    first = study(0)
    tables = [first[first["visit"] < 3], first.rename(columns={"mmse": "mmse_total"})]
    (merged,) = read_studies(sources(tmp_path, tables, "aa"), tmp_path)
    assert (merged.changes.new_columns, merged.changes.absent_columns) == (["mmse_total"], ["mmse"])


def test_an_increment_that_corrects_a_baseline_removes_nothing(tmp_path):
    whole = study(0)
    later = whole[whole["visit"].isin([0, 3])].assign(mmse=20)
    merged = read(tmp_path, whole[whole["visit"] < 3], later)
    assert (merged.numbers("mmse") == 20).tolist() == [True, False, False, True] * 120


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("id,age,days,mmse\na,70,0,29\na,70,365.25,28", "id,age,days,mmse\na,70,1461,25"),
        (
            "id,dob,date,mmse\na,1940-01-01,2010-01-01,29\na,,2011-01-01,28",
            "id,date,mmse\na,2014-01-01,25",
        ),
    ],
)
def test_an_increment_counts_from_the_baseline_of_the_first_export(tmp_path, first, later):
    files = [write(tmp_path / f"{n}.csv", text) for n, text in enumerate((first, later))]
    cohort = read_cohort([Source(visits=file.name, study="a") for file in files], tmp_path)
    np.testing.assert_allclose(cohort.numbers("age"), [70, 71, 74], atol=0.01)


COPIES = {
    "a cumulative export": lambda table: (table[table["visit"] < 3], table),
    "an increment": lambda table: (table[table["visit"] < 3], table[table["visit"] == 3]),
    "other ids": lambda table: (table, table.assign(id=table["id"] + 1000)),
    "other measures and rounding": lambda table: (
        table,
        table.assign(age=table["age"] + 0.1).rename(columns={"mmse": "moca"}),
    ),
    "a few people": lambda table: (table[table["id"] < 62], table[table["id"] >= 60]),
}


@pytest.mark.parametrize("copy", COPIES)
def test_the_same_people_in_two_studies_are_refused(tmp_path, copy):
    tables = COPIES[copy](study(0))
    listed = sources(tmp_path, tables, "ab")
    listed[1] = listed[1].model_copy(update={"measures": (tables[1].columns[3],)})
    with pytest.raises(UserError, match=r"are also in a.*`study: a`"):
        read_cohort(listed, tmp_path)
    listed[1] = listed[1].model_copy(update={"distinct_people": True})
    assert len(read_cohort(listed, tmp_path).visits) == sum(map(len, tables))


@pytest.mark.parametrize("people", [5, 60, 2000])
@pytest.mark.parametrize("whole_years", [True, False])
def test_other_people_with_the_same_ids_are_pooled(tmp_path, people, whole_years):
    for seed in (0, 2, 4):
        tables = (study(seed + each, people, whole_years) for each in (0, 1))
        assert len(read(tmp_path, *tables, names="ab").offsets) - 1 == 2 * people


def test_another_study_or_other_ids_are_no_later_export(tmp_path):
    with pytest.raises(UserError, match="have another sex"):
        read(tmp_path, study(0), study(1))
    with pytest.raises(UserError, match="under other ids"):
        read(tmp_path, study(0), study(0).assign(id=lambda table: table["id"] + 1000))
    for spelling in ("{:04}", "{}.0"):
        increment = pd.DataFrame({"id": [spelling.format(17)], "age": 99, "mmse": 20})
        with pytest.raises(UserError, match="would count as two"):
            read(tmp_path, study(0), increment)
