from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trajecta.bundle.store import Bundle
    from trajecta.cohort.table import Cohort


def train_forecaster(cohort: "Cohort", split: object) -> "Bundle":
    from trajecta.training.forecasting import fit_forecaster
    from trajecta.training.study import SplitSettings

    return fit_forecaster(cohort, SplitSettings.parse(split, "parameters.split"))
