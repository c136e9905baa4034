import numpy as np
import pytest
from bed_reader import to_bed

from tests.reading.studies import counted, problems, write
from trajecta.cohort.genotypes import MISSING
from trajecta.errors import UserError
from trajecta.reading import read_cohort, read_file
from trajecta.reading.source import Source

LEADING = "FID IID PAT MAT SEX PHENOTYPE"
VISITS = "id,age,site,hippocampus\n1,70,x,7000\n1,71,x,6900\n2,60,x,8000\n"


def test_raw_genotypes_follow_the_cohorts_order(tmp_path):
    visits = "RID,PTID,AGE,Years_bl\n2,S_2,70,0\n3,S_3,70,0\n10,S_10,70,0\n"
    raw = f"""
    {LEADING} rs_1_A(/G) rs_1_HET rs2_0 rs3_T
    0 S_2 0 0 1 2 2 0 0 NA
    0 S_9 0 0 1 2 0 0 0 0
    0 S_10 0 0 1 1 1 1 0 0
    """
    cohort = read_file(write(tmp_path / "v.csv", visits), genotypes=write(tmp_path / "g.raw", raw))
    assert cohort.visits["subject"].tolist() == ["10", "2", "3"]
    assert cohort.genotypes.snps == ("rs_1_A", "rs3_T")
    assert cohort.genotypes.counts.tolist() == [[1, 0], [2, MISSING], [MISSING, MISSING]]
    assert counted(cohort, "without genotypes") == counted(cohort, "genotyped people") == (1, 0, 0)


def test_a_bed_with_one_allele_unnamed_counts_the_other(tmp_path):
    alleles = {"allele_1": ["A", "0"], "allele_2": ["G", "C"]}
    names = {"iid": ["2", "1"], "sid": ["rs1", "rs2"]}
    to_bed(tmp_path / "g.bed", np.array([[1, 0], [2, np.nan]]), names | alleles, num_threads=1)
    genotypes = read_file(write(tmp_path / "v.csv", VISITS), genotypes=tmp_path / "g.bed").genotypes
    assert genotypes.snps == ("rs1_A", "rs2_C")
    assert genotypes.counts.tolist() == [[2, MISSING], [1, 2]]


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        (f"{LEADING} rs1_A\n0 1 0 0 1 1 0.73", "row 2: does not have 1 counts"),
        (f"{LEADING} rs1_A rs2_A rs3_A\n0 1 0 0 1 1 0 7 0", "row 2: does not have 3 counts"),
        (f"{LEADING} rs1_A\n0 1 0 0 1 1 0\n9 1 0 0 1 1 2", "IID 1 twice"),
        (f"{LEADING} rs1_A\n0 zed 0 0 1 1 0", "no IID"),
        ("id,rs1\n1,0", "not a PLINK"),
    ],
)
def test_wrong_genotypes_are_explained(tmp_path, raw, message):
    genotypes = write(tmp_path / "g.raw", raw)
    assert message in str(problems(write(tmp_path / "v.csv", VISITS), genotypes=genotypes)[0])


def test_the_real_exports_are_identical_once_aligned(tmp_path, reference_data):
    rows = "".join(f"iid_{number},70\n" for number in range(100))
    visits = write(tmp_path / "v.csv", f"id,age\n{rows}")
    default, kept, bed = (
        read_file(visits, genotypes=reference_data / "plink" / name).genotypes
        for name in ("default.raw", "keep_order.raw", "some_missing.bed")
    )
    assert default.counts.shape == (100, 100)
    assert not np.array_equal(default.counts, kept.counts)
    np.testing.assert_array_equal(default.aligned(kept.snps).counts, kept.counts)
    np.testing.assert_array_equal(bed.aligned(default.snps).counts, default.counts)


def test_pooling_keeps_ids_apart_and_the_first_studys_unchanged(tmp_path):
    write(tmp_path / "a.csv", VISITS)
    write(tmp_path / "b.csv", "id,age,diagnosis,site,mmse\n1,80,MCI,x,25\n1,81,AD,x,20\n")
    write(tmp_path / "a.raw", f"{LEADING} rs1_A\n0 1 0 0 1 1 2\n0 2 0 0 1 1 1\n")
    write(tmp_path / "b.raw", f"{LEADING} rs1_G rs2_T\n0 1 0 0 1 1 2 1\n")
    sources = [Source(visits=f"{name}.csv", genotypes=f"{name}.raw", study=name) for name in "ab"]
    cohort = read_cohort(sources, tmp_path)
    assert cohort.histories.subjects.tolist() == ["1", "2", "b:1"]
    assert cohort.labels("site").tolist() == ["x", "x", "x", "b:x", "b:x"]
    assert cohort.measures == ("hippocampus", "mmse")
    np.testing.assert_array_equal(cohort.stage, [np.nan, np.nan, np.nan, 1, 2])
    assert cohort.genotypes.counts.tolist() == [[2, MISSING], [1, MISSING], [0, 1]]


def test_pooling_refuses_one_name_twice_and_mixed_units(tmp_path):
    write(tmp_path / "a.csv", VISITS)
    write(tmp_path / "b.csv", "id,age,hippocampus\n1,80,7.1\n1,81,6.9\n")
    with pytest.raises(UserError, match="its own `study`"):
        read_cohort([Source(visits="a.csv"), Source(visits="b.csv")], tmp_path)
    with pytest.raises(UserError, match="hippocampus is in different units in b and a"):
        read_cohort([Source(visits=f"{name}.csv", study=name) for name in "ab"], tmp_path)
