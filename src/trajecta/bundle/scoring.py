"""A whole file's predictions, as the table that `trajecta predict` writes."""

import pandas as pd

from trajecta.bundle.risk import RiskModel
from trajecta.cohort.table import Cohort


def score_cohort(model: RiskModel, cohort: Cohort) -> pd.DataFrame:
    histories, manifest = cohort.histories, model.bundle.manifest
    probabilities, flags = model.predict(histories)
    by_diagnosis = {}
    if len(model.classes) > 2:
        columns = zip(model.classes, probabilities.T, strict=True)
        by_diagnosis = {f"p_{name.lower()}": column for name, column in columns}
    return pd.DataFrame(
        {
            "subject": histories.subjects,
            "age": histories.age[histories.latest],
            model.result_name: probabilities[:, -1],
            **by_diagnosis,
            "horizon_years": model.horizon_years,
            "model": manifest.name,
            "version": manifest.version or model.bundle.digest[:12],
            "simulated": manifest.simulated,
            "flags": ["; ".join(own) for own in flags],
        }
    )
