"""Groups of equal size, alike in age and sex, as the papers compare."""

import numpy as np

from trajecta.arrays import Array, Floats, Mask


def matched_groups(is_case: Mask, age: Floats, sex: Array) -> Mask:
    """Within each sex, all of the smaller group and as many of the larger, nearest in age."""
    kept = np.zeros(len(age), dtype=bool)
    for value in np.unique(sex):
        groups = (np.flatnonzero((sex == value) & (is_case == side)) for side in (True, False))
        few, many = sorted(groups, key=len)
        many = many[np.argsort(age[many], kind="stable")]
        # Taken in order of age, each claims the first free partner at or above their own age,
        # while leaving enough partners for those who are older.
        order = np.arange(len(few))
        wanted = np.searchsorted(age[many], np.sort(age[few]))
        skipped = np.minimum(np.maximum.accumulate(wanted - order), len(many) - len(few))
        kept[few] = kept[many[skipped + order]] = True
    return kept
