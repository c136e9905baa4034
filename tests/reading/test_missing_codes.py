"""Codes for a missing value are named before they can become scores."""

import numpy as np
import pandas as pd
import pytest

from tests.reading.studies import assert_table, problems, write
from trajecta.reading import ReadingError, describe_source, read_file


def visits(values):
    rows = np.arange(len(values))
    return pd.DataFrame({"id": rows // 2, "age": 70 + rows % 2, "score": values})


@pytest.mark.parametrize("codes", [[-1], [-4], [-9, -8], [-999], [88], [98, 99], [999], [-1, 9999]])
def test_a_code_apart_from_the_scale_is_refused(codes):
    scores = np.random.default_rng(0).integers(0, 41, 60)
    (problem,) = problems(visits([*scores, *codes]))
    assert problem.cells == tuple(map(str, codes))
    assert f"missing: {sorted(codes)}" in problem.message


@pytest.mark.parametrize("seed", range(5))
def test_real_values_that_look_like_codes_are_kept(seed):
    rng = np.random.default_rng(seed)
    for values in (
        rng.integers(-9, 10, 200),
        rng.integers(-1, 2, 200),
        rng.integers(-3, 30, 400),
        rng.integers(40, 100, 200),
        [*rng.normal(size=200).round(1), -4],
        rng.integers(0, 1000, 5000),
    ):
        np.testing.assert_array_equal(
            np.sort(read_file(visits(values)).numbers("score")), np.sort(values)
        )


def test_both_ways_out_that_the_message_gives_work(tmp_path):
    table = visits([30, 28, 31, -9])
    declared, real = (
        str(write(tmp_path / f"{number}.yml", advice))
        for number, advice in enumerate(problems(table)[0].message.split("`")[1::2])
    )
    assert np.isnan(describe_source(table, declared).cohort.numbers("score")[-1])
    assert describe_source(table, real).cohort.numbers("score")[-1] == -9


def test_a_models_training_range_judges_a_lone_value():
    options = {"measures": ["score"]}
    for code in (-1, -9, 99):
        with pytest.raises(ReadingError, match="likely a code"):
            read_file(visits([code]), trained_ranges={"score": (-4, 44)}, **options)
        read_file(visits([code]), trained_ranges={"score": (-20, 110)}, **options)


def test_declaring_a_code_keeps_the_rest_of_a_recognised_format(tmp_path):
    mapping = str(write(tmp_path / "own.yml", "measures: {ist: {from: IST, missing: [-9]}}"))
    cohort = read_file(b"ID,age,CEP,male,IST\n1,70,1,0,-9", mapping)
    assert_table(cohort, "subject,age,sex,education,ist\n1,70,F,1,")


def test_a_word_can_be_declared_missing(tmp_path):
    mapping = str(write(tmp_path / "own.yml", "missing: [ND, not done]"))
    cohort = read_file(b"id,age,mmse\na,70,nd\na,71,Not done\na,72,25", mapping)
    assert_table(cohort, "subject,age,mmse\na,70,\na,71,\na,72,25")
