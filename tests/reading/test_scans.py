"""FreeSurfer's output, joined to visits."""

from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reading.studies import assert_flow_adds_up, assert_table, counted, problems, write
from trajecta.reading import read_cohort, read_file
from trajecta.reading.source import Source

VISITS = """
subject,visit,date,age,diagnosis,mmse
a_1,bl,2010-01-01,70,CN,29
a_1,m12,2011-01-01,71,MCI,25
b,bl,2010-06-01,80,CN,30
"""


def aseg(folder, *scans):
    header = (
        "Measure:volume\tLeft-Hippocampus\tRight-Hippocampus\t5th-Ventricle\tSurfaceHoles\teTIV"
    )
    rows = [f"{scan}\t{left}\t3000.0\t0.0\t40\t1500000.13129" for scan, left in scans]
    return write(folder / "aseg.txt", "\n".join([header, *rows]))


def hippocampi(folder, scans, visits=VISITS):
    path = write(folder / "visits.csv", visits)
    cohort = read_file(path, measures=["left_hippocampus"], scans=scans)
    assert_flow_adds_up(cohort)
    rows = cohort.visits.dropna(subset="left_hippocampus")
    return list(zip(rows["subject"], rows["age"].round(2), rows["left_hippocampus"], strict=True))


@pytest.mark.parametrize(
    "ids",
    [
        ("a_1_bl", "a_1_M12", "b"),
        ("a_1_ses-bl.long.a_1", "a_1_ses-m12.long.a_1", "b_bl.long.b"),
        ("a_1_20091220", "a_1_2011-01-01", "b_MR_20100601"),
    ],
)
def test_a_scans_id_says_which_visit_it_belongs_to(tmp_path, ids):
    table = aseg(tmp_path, *zip(ids, (3100, 3050, 2900), strict=True), ("stranger_bl", 1))
    assert hippocampi(tmp_path, [table]) == [("a_1", 70, 3100), ("a_1", 71, 3050), ("b", 80, 2900)]


def test_the_visits_may_name_their_scans(tmp_path):
    visits = "subject,age,fsid\na,70,x9\na,71,x4\n"
    table = aseg(tmp_path, ("x4", 1), ("x4.long.t", 3050), ("x9.long.t", 3100), ("t", 2))
    assert hippocampi(tmp_path, [table], visits) == [("a", 70, 3100), ("a", 71, 3050)]


def test_a_qdec_table_dates_the_scans(tmp_path):
    qdec = write(
        tmp_path / "long.qdec", "fsid  fsid-base years age\nx9 a_1 0 69.9\nx4 a_1  1.2 69.9\n"
    )
    table = aseg(tmp_path, ("x9.long.a_1", 3100), ("x4.long.a_1", 3050))
    assert hippocampi(tmp_path, [table, qdec]) == [("a_1", 70, 3100), ("a_1", 71.1, 3050)]


def test_a_scan_that_cannot_be_placed_is_refused(tmp_path):
    visits = write(tmp_path / "visits.csv", VISITS)
    (problem,) = problems(visits, scans=[aseg(tmp_path, ("b", 2900), ("a_1", 3100))])
    assert problem.rows == (3,)
    assert "at which of the person's visits" in problem.message
    (problem,) = problems(visits, scans=[aseg(tmp_path, ("zed", 2900))])
    assert "no scan's id matches" in problem.message


def test_sides_are_summed_and_an_absent_structure_is_missing(tmp_path):
    write(tmp_path / "visits.csv", VISITS)
    aseg(tmp_path, ("a_1_bl", 3100), ("a_1_m12", 0))
    aparc = "{0}.aparc.thickness\t{0}_insula_thickness\teTIV\na_1_bl\t{1}\t1500000.131295\n"
    write(tmp_path / "lh.txt", aparc.format("lh", 2.5))
    write(tmp_path / "rh.txt", aparc.format("rh", 3.0))
    source = Source(visits="visits.csv", scans=("aseg.txt", "lh.txt", "rh.txt"), sum_sides=True)
    cohort = read_cohort([source], tmp_path)
    expected = """
    subject,age,diagnosis,mmse,icv,hippocampus,insula_thickness
    a_1,70,CN,29,1500000.1313,6100,2.75
    a_1,71,MCI,25,1500000.1313,,
    b,80,CN,30,,,
    """
    assert_table(cohort, expected)
    assert counted(cohort, "absent structure") == (0, 0, 1)
    scans = [tmp_path / name for name in source.scans]
    scored = read_file(tmp_path / "visits.csv", measures=cohort.measures, scans=scans)
    pd.testing.assert_frame_equal(scored.visits, cohort.visits)


DAYS = st.lists(st.integers(0, 900), min_size=1, max_size=5, unique=True)


@given(visit_days=DAYS, scan_days=DAYS, window=st.sampled_from([0, 30, 180]))
def test_a_scan_joins_the_next_visit_in_the_window_and_never_an_earlier_one(
    tmp_path_factory, visit_days, scan_days, window
):
    folder, start = tmp_path_factory.getbasetemp(), date(2010, 1, 1)
    visits = "".join(f"a,{start + timedelta(day)},1940-01-01,{day}\n" for day in visit_days)
    scans = "".join(f"a,{start + timedelta(day)},{6000 + day}\n" for day in scan_days)
    write(folder / "visits.csv", f"id,date,dob,seen\n{visits}")
    write(folder / "scans.csv", f"id,scan_date,hippocampus\n{scans}")
    source = Source(
        visits="visits.csv",
        scans=("scans.csv",),
        measures=("seen", "hippocampus"),
        join_window_days=window,
    )
    cohort = read_cohort([source], folder)
    assert_flow_adds_up(cohort)

    expected = {day: day for day in scan_days}
    for visit in visit_days:
        earlier = max((day for day in visit_days if day < visit), default=-1)
        near = [day for day in scan_days if max(earlier + 1, visit - window) <= day <= visit]
        if near:
            expected[max(near)] = visit
    rows = cohort.visits.dropna(subset="hippocampus")
    days = np.round(rows["age"] * 365.25 - (start - date(1940, 1, 1)).days)
    assert dict(zip(rows["hippocampus"] - 6000, days, strict=True)) == expected


def test_stats_files_in_a_subjects_folder(tmp_path):
    stats = """
    # cvs_version {}
    # subjectname renamed
    # Measure EstimatedTotalIntraCranialVol, eTIV, Estimated Total Intracranial Volume, 1.5e6, mm^3
    # NRows 1
    # ColHeaders Index SegId Volume_mm3 StructName
      1  10  {}  Left-{}
    """
    old = write(
        tmp_path / "fs/a_1_bl/stats/aseg.stats", stats.format("7.1.1", 8000, "Thalamus-Proper")
    )
    write(tmp_path / "fs/a_1_m12/stats/aseg.stats", stats.format("7.4.1", 7900, "Thalamus"))
    visits = write(tmp_path / "visits.csv", VISITS)
    expected = """
    subject,age,diagnosis,scanner,mmse,icv,left_thalamus
    a_1,70,CN,FreeSurfer 7.1.1,29,1500000,8000
    a_1,71,MCI,FreeSurfer 7.4.1,25,1500000,7900
    b,80,CN,,30,,
    """
    assert_table(read_file(visits, scans=[tmp_path / "fs"]), expected)
    old.write_text(old.read_text().replace("NRows 1", "NRows 2"))
    assert "not a complete" in problems(visits, scans=[tmp_path / "fs"])[0].message


def test_the_real_tables_and_stats_files_agree(tmp_path, reference_data):
    folder = reference_data / "freesurfer"
    visits = write(tmp_path / "visits.csv", "subject,age\nbert,40\n")
    tables = read_file(visits, scans=sorted(folder.glob("*.table"))).visits.iloc[0]
    stats = read_file(visits, scans=[folder]).visits.iloc[0]
    assert (tables["left_hippocampus"], tables["5th_ventricle"]) == (4308.9, 0)
    assert stats["lh_bankssts_thickness"] == 2.768
    # The sample's rh.aparc.stats is a copy of the left side's, so only aseg's measures are shared.
    shared = tables.index.intersection(stats.index).drop("subject")
    assert len(shared) > 55
    np.testing.assert_allclose(stats[shared].astype(float), tables[shared].astype(float), rtol=1e-9)


def test_scans_without_the_models_measures_add_no_visit(tmp_path):
    scans = [aseg(tmp_path, ("b_20120101", 2900))]
    cohort = read_file(write(tmp_path / "visits.csv", VISITS), measures=["mmse"], scans=scans)
    assert cohort.visits["age"].tolist() == [70, 71, 80]
    assert counted(cohort, "hold no measure") == (0, 1, 0)
