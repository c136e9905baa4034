"""One person's result in a line. It is apart from the drawing, which is slow to import."""

import numpy as np

from trajecta.cohort.histories import Histories
from trajecta.errors import UserError
from trajecta.inference.risk import RiskModel


def headline(model: RiskModel, person: Histories) -> str:
    """Who it is, and their result at the horizon. A person who has none is refused."""
    predicted, subject = model.predict(person), person.subjects[0]
    if np.isnan(result := predicted.columns[model.result_name][0]):
        raise UserError(f"There is nothing to explain for {subject}: {predicted.flags[0][0]}.")
    return (
        f"{subject} at age {person.age[-1]:.1f}: {model.bundle.manifest.name} "
        f"{model.result_name} {result:.3f} at {model.horizon_years:g} years"
    )
