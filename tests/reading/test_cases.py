"""Files that were once read wrongly. They are in `cases`, beside the reference data."""

import re

import numpy as np
import pytest

from tests.reading.studies import assert_flow_adds_up, problems
from trajecta.reading import describe_source

_ = None
MAPPINGS = {
    "competing_event.csv": "leaspy.yml",
    "leaspy_bool.csv": "leaspy.yml",
    "ukb_rap.csv": "ukb_rap.yml",
    "ukb_showcase.csv": "ukb_showcase.yml",
}
ADNI = {"hippocampus": [6700, 6500], "ventricles": [41000, 43200], "scanner": ["3T / 7.4.1"] * 2}
UKB = {"age": [61, 69, 72, 55, 64], "sex": [*"FFFMM"], "fluid": [7, 6, 5, 9, 9]}
READ = {
    "TADPOLE_D3.csv": {"age": [80, 70]},
    "adni": ADNI | {"abeta": [700, _], "ptau": [30, _], "mmse": [27, 22]},
    "adni_two_freesurfers": ADNI,
    "adni_with_adnimerge": ADNI | {"diagnosis": ["MCI", "Dementia"], "apoe4": [1, 1]},
    "aibl": {"mmse": [29, 27], "diagnosis": ["CN", "MCI"]},
    "bids_age_at_session": {"age": [70.4, 72.5, 80.1, 81.3]},
    "bids_o": {"sex": [_, _, "F", "F"]},
    "clinica": {"education": [16, 16, 12, 12], "icv": [1500000, 1501000, 1600000, 1602000]},
    "jm_years_is_followup.csv": {"age": [70.2, 71.3, 72.5, 81, 81.9, 83]},
    "leaspy_bool.csv": {"event_age": [67.4, 67.4, _, _], "followup_age": [_, _, 74, 74]},
    "merged_ids.xlsx": {"subject": [*"aaabb"], "diagnosis": ["MCI", "MCI", "Dementia", "CN", "CN"]},
    "nacc_death.csv": {
        "death_age": [87, 87, _, _, _],
        "diagnosis": ["MCI", "MCI", "MCI", "CN", "CN"],
        "trailb": [120, _, 90, 95, _],
        "animals": [15, _, 18, 19, 17],
        "gds": [2, _, 1, 1, 0],
    },
    "nacc_v4_sex.csv": {"sex": [*"MMFF"]},
    "oasis3": {"death_age": [87, 87], "icv": [1400000, _], "scanner": ["freesurfer-v5.0.0", _]},
    "oasis3_negative_age.csv": {"age": [65.2, 66.3, 71.1]},
    "redcap_demographics_row.csv": {
        "sex": [*"FFMM"],
        "education": [0, 0, 1, 1],
        "apoe4": [2, 2, 0, 0],
    },
    "redcap_instance.csv": {"sex": [*"FFFMM"], "education": [12, 12, 12, 16, 16]},
    "redcap_repeat.csv": {"sbp": [138, 144], "mmse": [27, 25]},
    "spss_null.xlsx": {"mmse": [28, _, 21, 30, 29], "fluency": [18, 16, _, 22, 23]},
    "stata_missing.csv": {"mmse": [28, _, 25, 30, 29], "fluency": [18, 17, _, 22, 21]},
    "ukb_rap.csv": UKB,
    "ukb_showcase.csv": UKB,
    "wide_unsuffixed_baseline.csv": {"mmse": [28, 26, 20, 30, 29, 27]},
    "write_table.tsv": {"subject": [*"aabb"], "mmse": [28, 26, 30, _]},
}
REFUSED = {
    "adni_nodob": "PTDOB",
    "competing_event.csv": r"EVENT_BOOL.*'2'.*`death`",
    "sas_dates.csv": "date_origin",
    "spss_codes.csv": r"missing: \[-99, -9, 999\]",
}


@pytest.fixture
def cases(reference_data):
    folder = reference_data.parent / "cases"
    if not folder.is_dir():
        pytest.skip("there is no folder `cases` beside the reference data")
    return folder


def arguments(cases, name):
    return cases / name, str(cases / MAPPINGS[name]) if name in MAPPINGS else None


@pytest.mark.parametrize("name", READ)
def test_it_is_read_rightly(cases, name):
    cohort = describe_source(*arguments(cases, name)).cohort
    assert_flow_adds_up(cohort)
    for column, expected in READ[name].items():
        if any(isinstance(cell, str) for cell in expected):
            assert cohort.labels(column).tolist() == [cell or "" for cell in expected]
        else:
            np.testing.assert_allclose(cohort.numbers(column), np.array(expected, float))


@pytest.mark.parametrize("name", REFUSED)
def test_it_is_refused_for_the_right_reason(cases, name):
    (problem,) = problems(*arguments(cases, name))
    assert re.search(REFUSED[name], str(problem))


def test_redcaps_bookkeeping_is_no_measure(cases):
    assert describe_source(cases / "redcap_instance.csv").cohort.measures == ("mmse",)
