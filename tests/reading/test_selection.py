"""Which columns become measures, for training and for scoring."""

import numpy as np
import pandas as pd
import pytest

from tests.reading.studies import assert_table, plain, write
from trajecta.cohort.measures import canonical_name, is_imaging, is_volume, possible_range
from trajecta.errors import UserError
from trajecta.reading import describe_source, read_cohort, read_file
from trajecta.reading.source import Source


@pytest.fixture
def unfamiliar(tmp_path):
    rng = np.random.default_rng(0)
    person, visit = np.divmod(np.arange(160), 4)
    age = rng.uniform(60, 80, 40)[person] + visit + rng.uniform(0, 0.3, 160)
    with_a_slip = (person % 2).astype(float)
    with_a_slip[1] = 1
    columns = {
        "ID": person,
        "Age": age,
        "Grip Strength": rng.normal(30, 5, 160),
        "MMSE": rng.integers(20, 31, 160),
        "eTIV": 1.5e6 + person,
        "moca": 20 + person % 10,
        "got_ill": with_a_slip,
        "remaining": 95 - age,
        "seq": visit,
        "converted_3y": rng.integers(2, size=160),
        "comment": "seen at home",
        "blank": np.nan,
    }
    pd.DataFrame(columns).to_csv(tmp_path / "visits.csv", index=False)
    return tmp_path / "visits.csv"


def test_training_takes_only_what_varies_within_people_and_is_no_clock(unfamiliar):
    found = describe_source(unfamiliar)
    assert found.cohort.measures == ("grip_strength", "mmse", "icv")
    assert found.left == {
        "moca": "does not vary within people",
        "got_ill": "does not vary within people",
        "remaining": "is a clock or a counter",
        "seq": "is a clock or a counter",
        "converted_3y": "is named like an outcome",
        "comment": "is not numeric",
        "blank": "has no values, or only zeros",
    }


def test_measures_that_are_listed_are_taken_as_they_are(unfamiliar):
    source = Source(visits=unfamiliar.name, measures=("MoCA", "seq"))
    assert read_cohort([source], unfamiliar.parent).measures == ("moca", "seq")
    with pytest.raises(UserError, match="Did you mean 'grip_strength'"):
        read_cohort(
            [Source(visits=unfamiliar.name, measures=("grip_strenght",))], unfamiliar.parent
        )


def test_training_without_any_measure_says_why(tmp_path):
    write(tmp_path / "v.csv", "id,age,height\na,70,180\na,71,180\n")
    with pytest.raises(UserError, match="height does not vary within people"):
        read_cohort([Source(visits="v.csv")], tmp_path)


def test_a_person_reads_the_same_alone_as_in_a_batch(unfamiliar):
    wanted = ("grip_strength", "moca", "blank", "absent")
    batch = read_file(unfamiliar, measures=wanted).visits
    unfamiliar.write_text("\n".join(unfamiliar.read_text().splitlines()[:2]))
    alone = read_file(unfamiliar, measures=wanted)
    assert alone.measures == wanted[:3]
    pd.testing.assert_frame_equal(plain(alone.visits), plain(batch[:1]))


def test_scoring_ignores_problems_in_columns_that_the_model_does_not_use(tmp_path):
    path = write(tmp_path / "v.csv", "id,age,MMSE,moca\na,70,29,88\n")
    assert_table(read_file(path, measures=["mmse"]), "subject,age,mmse\na,70,29")


@pytest.mark.parametrize(
    ("header", "name", "volume", "imaging"),
    [
        ("WHOLEBRAIN", "whole_brain", True, True),
        ("Left-Thalamus-Proper", "left_thalamus", True, True),
        ("Right-Accumbens-area", "right_accumbens_area", True, True),
        ("Hippocampus (mm³)", "hippocampus", True, True),
        ("lh_fusiform_volume", "lh_fusiform_volume", True, True),
        ("lh_fusiform_area", "lh_fusiform_area", False, True),
        ("EstimatedTotalIntraCranialVol", "icv", False, True),
        ("nWBV", "nwbv", False, True),
        ("BrainSegVol-to-eTIV", "brainsegvol_to_etiv", False, False),
        ("RAVLT.perc.forgetting", "ravlt_perc_forgetting", False, False),
    ],
)
def test_names(header, name, volume, imaging):
    assert canonical_name(header) == canonical_name(name) == name
    assert (is_volume(name), is_imaging(name)) == (volume, imaging)
    assert (possible_range(name) == (0, np.inf)) == imaging
