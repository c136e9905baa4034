import numpy as np
import pandas as pd
import pytest

from trajecta.cohort.table import Cohort
from trajecta.features.ranges import ImpossibleInputError, InputRanges, input_table


def people(fluency):
    visits = pd.DataFrame({"subject": np.arange(len(fluency)).astype(str), "age": 70.0})
    return Cohort(visits.assign(fluency=fluency), "").histories


def test_a_score_near_zero_is_unusual_and_one_in_other_units_is_refused():
    ranges = InputRanges.fit(people(np.linspace(12, 48, 500)))
    poor, scaled = people([0.1]), people([0.030])
    ranges.require_possible([(input_table(poor), poor)])
    assert ranges.unusual(input_table(poor))[0, -1]
    with pytest.raises(ImpossibleInputError, match="Check the units"):
        ranges.require_possible([(input_table(scaled), scaled)])
