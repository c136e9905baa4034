"""What the report says of the forecasts, from people whom the forecaster never saw."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from trajecta.arrays import Mask
from trajecta.bundle.store import Bundle
from trajecta.cohort.measures import is_imaging
from trajecta.cohort.table import Cohort
from trajecta.errors import UserError
from trajecta.inference.forecast import LEVEL, ForecastModel
from trajecta.metrics.disclosure import withheld
from trajecta.metrics.forecasts import Errors, LaterVisits


@dataclass(frozen=True)
class MeasureFindings:
    overall: Errors
    by_time: list[Errors | None]  # None where it is withheld, or there is nobody


@dataclass(frozen=True)
class ForecastFindings:
    reason: str = ""  # why there is nothing to show
    times: list[tuple[float, float | None]] = field(default_factory=list)  # over, and up to, years
    measures: dict[str, MeasureFindings] = field(default_factory=dict)
    level: float = LEVEL

    @property
    def not_better(self) -> list[str]:
        """The measures whose forecast is not shown to beat the last value carried forward."""
        return [name for name, own in self.measures.items() if own.overall.verdict != "better"]

    def of_scans(self, wanted: bool) -> dict[str, MeasureFindings]:
        return {name: own for name, own in self.measures.items() if is_imaging(name) == wanted}

    def evidence(self) -> dict[str, Any]:
        if self.reason:
            return {"reason": self.reason}
        return {
            "level": self.level,
            "years": [list(span) for span in self.times],
            "measures": {name: asdict(own) for name, own in self.measures.items()},
        }


def forecast_findings(
    bundle: Bundle, cohort: Cohort, unseen: Mask, smallest_group: int
) -> ForecastFindings:
    """Each measure's errors among the `unseen` people, (people,), in about thirds of time ahead."""
    try:
        model = ForecastModel(bundle)
    except UserError as error:
        return ForecastFindings(str(error))
    too_few = ForecastFindings(
        f"Fewer than {smallest_group} people whom the forecaster never saw had a measure twice, so "
        "its errors are not shown. `split.test_fraction` sets such people aside."
    )
    followed = unseen & (np.diff(cohort.offsets) > 1)
    if not followed.any():
        return too_few
    pairs = LaterVisits.of(model, cohort.histories.up_to(cohort.histories.latest[followed]))
    cuts = np.unique(np.ceil(2 * np.quantile(pairs.years, [1 / 3, 2 / 3])) / 2)
    cuts = cuts[cuts < pairs.years.max()]
    span, measures = cuts.searchsorted(pairs.years), {}
    for name in pairs.measures:
        if (overall := pairs.errors(name)) and overall.people >= smallest_group:
            parts = [pairs.errors(name, span == number) for number in range(len(cuts) + 1)]
            hidden = withheld([own.people if own else 0 for own in parts], smallest_group)
            shown = [None if hide else own for own, hide in zip(parts, hidden, strict=True)]
            measures[name] = MeasureFindings(overall, shown)
    times = list(zip([0.0, *cuts.tolist()], [*cuts.tolist(), None], strict=True))
    return ForecastFindings(times=times, measures=measures) if measures else too_few
