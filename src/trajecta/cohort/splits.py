"""Splits and folds, always by person."""

from hashlib import blake2b

import numpy as np

from trajecta.arrays import Array, Ints, Mask


def is_test_person(subjects: Array, test_fraction: float, salt: str) -> Mask:
    """(people,) decided by a hash of the id alone, so nobody changes side as a cohort grows."""
    digests = b"".join(
        blake2b(f"{salt}\0{subject}".encode(), digest_size=4).digest() for subject in subjects
    )
    return np.frombuffer(digests, dtype="<u4") < test_fraction * 2**32


def person_folds(person: Ints, labels: Ints, count: int, seed: int) -> Ints:
    """(points,) folds that keep each person whole and spread each worst outcome evenly."""
    people, owner = np.unique(person, return_inverse=True)
    worst = np.full(len(people), -1)
    np.maximum.at(worst, owner, labels)
    dealt = np.lexsort((np.random.default_rng(seed).random(len(people)), worst))
    folds = np.empty(len(people), dtype=np.int64)
    folds[dealt] = np.arange(len(people)) % count
    return folds[owner]
