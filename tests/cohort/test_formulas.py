import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from trajecta.cohort.derived import with_derived
from trajecta.cohort.formulas import derived_values, parse_formula
from trajecta.cohort.storage import load_cohort, save_cohort
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError


def cohort_of(**columns):
    visits = pd.DataFrame(columns, dtype=float)
    return Cohort(visits.assign(subject="one", age=70.0 + visits.index), "study")


def computed(text, **columns):
    values, undefined = derived_values([text], cohort_of(**columns).histories)
    return values[:, 0].tolist(), undefined[:, 0].tolist()


@given(st.floats(0.5, 64, width=32), st.floats(0.5, 64, width=32))
def test_formulas_mean_what_they_do_in_arithmetic(a, b):
    expected = {
        "a / b^2 * 3": a / b**2 * 3,
        "-a^2 + +B": -(a**2) + b,
        "log(a) - log10(b) + log2(a) * log1p(b)": math.log(a / b ** (1 / math.log(10)))
        + math.log2(a) * math.log1p(b),
        "mean(a, b, age)\n  + max(a, b, 5) - min(a, b)": (a + b + 70) / 3
        + max(a, b, 5)
        - min(a, b),
        "sqrt(abs(a - 'b')) * exp(-1)": math.sqrt(abs(a - b)) / math.e,
    }
    for text, value in expected.items():
        assert computed(text, a=[a], b=[b])[0] == [pytest.approx(value, rel=1e-5, abs=1e-4)]


@pytest.mark.parametrize(
    "text",
    [
        *("log(a)", "1 / a", "a / a", "1 / (1 / a)", "min(1 / a, 5)", "exp(log(a))", "log(a)^0"),
        *("sqrt(a - 1)", "exp(a + 100)", "1 / (b - 0.1)", "9^9^9^9 + a"),
    ],
)
def test_a_step_without_a_finite_result_leaves_the_value_undefined(text):
    values, undefined = computed(text, a=[0, np.nan], b=[0.1, np.nan])
    assert np.isnan(values).all()
    assert undefined == [True, False]


def test_only_the_head_size_is_carried_forward():
    values, _ = computed("a / icv", a=[4, 6, np.nan], icv=[2, np.nan, 2])
    assert values == pytest.approx([2, 3, np.nan], nan_ok=True)


@pytest.mark.parametrize(
    "text",
    [
        *("", "a +", "a.real", "a[0]", "a if a else 1", "a > 1", "lambda: 1", "open('a')", "a, a"),
        *("log(a, 2)", "max(a)", "log(x=a)", "log(*a)", "a # note", "0,5 * a", "1j", "1e999", "\0"),
        *("(" * 500 + "a" + ")" * 500, "-" * 1500 + "a", "a+" * 900 + "a", "a" * 3000),
    ],
    ids=lambda text: text[:15].strip("\0"),
)
def test_anything_else_is_refused(text):
    with pytest.raises(UserError):
        parse_formula(text)


@pytest.mark.parametrize(
    ("formulas", "message"),
    [
        ({"x": "log(mmse)"}, "x: log.mmse. is undefined at 1 visits"),
        ({"x": "log1p(msme)"}, "Did you mean 'mmse'"),
        ({"MMSE": "mmse / 30"}, "name is taken"),
        ({"x": "mmse / 30", "y": "x * 2"}, "x is derived itself"),
        ({"x": "age^2"}, "at least one measure"),
        ({"x": "mmse + faq"}, "No visit has all of faq, mmse"),
        ({"x": "mmse + death_age"}, "Unknown measure"),
    ],
)
def test_a_declaration_that_cannot_work_is_refused(formulas, message):
    cohort = cohort_of(mmse=[20, 0, np.nan], faq=[np.nan, np.nan, 1], death_age=[80] * 3)
    with pytest.raises(UserError, match=message):
        with_derived(cohort, formulas)


def test_formulas_are_stored_with_the_cohort_and_change_its_digest(tmp_path):
    digests = set()
    for text in ("mmse / 30", "mmse / 10"):
        save_cohort(with_derived(cohort_of(mmse=[20]), {"Share": text}), tmp_path)
        assert load_cohort(tmp_path).derived == {"share": text}
        digests.add(load_cohort(tmp_path).provenance["digest"])
    assert len(digests) == 2
