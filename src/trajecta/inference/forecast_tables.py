"""A whole file's forecasts, as the table that `trajecta forecast` writes."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from trajecta.arrays import Floats
from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import Histories
from trajecta.inference.forecast import LEVEL, ForecastModel

ROWS_AT_ONCE = 500_000


def forecast_table(
    model: ForecastModel,
    histories: Histories,
    years: Sequence[float],
    measures: Sequence[str] = (),
    level: float = LEVEL,
) -> pd.DataFrame:
    """One row for each person, time and measure. `age` is the person's age at that time."""
    found = model.forecast(histories, years, measures, level)
    ahead = np.tile(np.array(years, dtype=np.float64), (len(histories.subjects), 1))
    times = {"age": np.round(histories.age[histories.latest, None] + ahead, 6), "years": ahead}
    figures = {"value": found.value, "low": found.low, "high": found.high}
    reach = min(model.reach[name] for name in found.measures)
    # Where any time is extrapolated, that is each person's last flag.
    ends = [-1 if year <= reach < max(years) else None for year in years]
    flags = [own[:end] for own in found.flags for end in ends]
    return stamped(by_measure(histories, times, found.measures, figures), model.bundle, flags)


def forecast_parts(
    model: ForecastModel,
    histories: Histories,
    years: Sequence[float],
    measures: Sequence[str] = (),
    level: float = LEVEL,
) -> Iterator[pd.DataFrame]:
    """`forecast_table` in runs of whole people, since it can be far larger than their visits."""
    size = ROWS_AT_ONCE // max(len(years) * len(measures or model.measures), 1) + 1
    if size < len(histories.subjects):  # a refusal comes first, and describes everyone
        model.screen(histories, histories.latest)
    for start in range(0, len(histories.subjects), size):
        people = histories.up_to(histories.latest[start : start + size])
        yield forecast_table(model, people, years, measures, level)


def by_measure(
    histories: Histories,
    times: Mapping[str, Floats],
    measures: Sequence[str],
    figures: Mapping[str, Floats],
) -> pd.DataFrame:
    """Long rows, from `times` that are (people, times) and `figures` (people, times, measures)."""
    size = next(iter(figures.values())).size
    return pd.DataFrame(
        {
            "subject": pd.Categorical(histories.subjects).repeat(size // len(histories.subjects)),
            **{name: own.repeat(len(measures)) for name, own in times.items()},
            "measure": pd.Categorical(np.array(measures))[np.arange(size) % len(measures)],
            **{name: own.ravel() for name, own in figures.items()},
        }
    )


def stamped(table: pd.DataFrame, bundle: Bundle, flags: list[list[str]]) -> pd.DataFrame:
    """With the model's identity, and each of `flags` on an equal run of rows."""
    joined = pd.Categorical(["; ".join(own) for own in flags])
    return table.assign(
        model=bundle.manifest.name,
        version=bundle.manifest.version or bundle.digest[:12],
        simulated=bundle.manifest.simulated,
        flags=joined.repeat(len(table) // len(flags)),
    )
