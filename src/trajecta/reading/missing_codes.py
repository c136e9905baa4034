"""Numbers such as -9 and 999 that lie apart from a column's other values, and are likely codes."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.reading.findings import MAPPING_HINT, Extremes, Findings
from trajecta.reading.mapping import COVARIATE, Format

_HIGH = (
    *(77, 88, *range(95, 100), 555, 666, 777, 888, *range(995, 1000)),
    *(7777, 8888, *range(9995, 10000), 88.8, 99.9, 99.99, 888.8, 999.9, 999.99),
)
_LONG = tuple(10**digits - 1 for digits in range(5, 10))
USUAL_CODES = frozenset((*_HIGH, *_LONG, *(-code for code in (*range(1, 10), *_HIGH, *_LONG))))
MIN_VALUES = 5  # fewer say too little of a scale to doubt a code under MIN_PLAIN_CODE
MIN_PLAIN_CODE = 995
MANY_VALUES = 30
MAX_SHORT_SCALE = 10  # such a scale may well go down to -1, -2 or -3


def extremes_of(values: Floats, places: Ints) -> Extremes:
    """The usual codes at either end of `values`, and the range of what lies between them."""
    codes: dict[float, Ints] = {}
    while True:
        low, high = (end.reduce(values, initial=np.nan) for end in (np.fmin, np.fmax))
        if not (found := USUAL_CODES & {low, high}):
            return Extremes(low, high, int(np.count_nonzero(values == values)), codes)
        for code in found:
            codes[float(code)] = places[values == code]
        values = np.where(np.isin(values, list(found)), np.nan, values)


def refuse_likely_codes(
    format: Format, trained_ranges: Mapping[str, Sequence[float]], findings: Findings
) -> None:
    """Refuse the codes that lie apart from both the study's values and a model's training range."""
    by_name = defaultdict(list)
    for name, extremes in findings.extremes:
        by_name[name].append(extremes)
    for name, parts in by_name.items():
        ranges = [(part.low, part.high) for part in parts if part.count]
        count = sum(part.count for part in parts)
        plain = name.removeprefix(COVARIATE)
        if plain in trained_ranges and np.isfinite(trained_ranges[plain]).all():
            low, high = trained_ranges[plain]
            margin = (high - low) / 12  # a model's usual range is a tenth wider at either end
            ranges.append((round(low + margin, 3), high - margin))
            count += MANY_VALUES
        codes = {code for part in parts for code in part.codes}.difference(format.not_missing)
        if not (likely := _apart(codes, ranges, count)):
            continue
        held = [(code, part.codes[code]) for part in parts for code in likely & part.codes.keys()]
        cells = np.repeat([code for code, _ in held], [len(places) for _, places in held])
        listed = ", ".join(f"{code:.10g}" for code in sorted(likely))
        section = "covariates" if name.startswith(COVARIATE) else "measures"
        findings.refuse(
            np.concatenate([places for _, places in held]),
            f"is likely a code for a missing value: {listed} lies apart from the other values. "
            f"Declare it {MAPPING_HINT}, as `{section}: {{{plain}: {{from: "
            f"{findings.headers[name]}, missing: [{listed}]}}}}`. If it is a real value, set "
            f"`not_missing: [{listed}]`.",
            name,
            [f"{cell:.10g}" for cell in cells].__getitem__,
        )


def _apart(codes: set[float], ranges: list[tuple[float, float]], count: int) -> set[float]:
    """Working outwards, a code that is near the values so far counts as one of them."""
    if not ranges:
        return {code for code in codes if abs(code) >= MIN_PLAIN_CODE}
    low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
    times = 1.5 if count >= MANY_VALUES else 2.5
    likely = set()
    for code in sorted(codes, key=abs):
        if code > 0:
            is_apart = code > times * max(high, -low)
            is_apart &= count >= MIN_VALUES or code >= MIN_PLAIN_CODE
        elif low >= 0:
            is_signed = high <= MAX_SHORT_SCALE or codes >= {-1, -2, -3}
            is_apart = not (code >= -3 and is_signed)
        else:
            is_apart = low - code > times * (high - low) and code < -3
        if is_apart:
            likely.add(code)
        else:
            low, high = min(low, code), max(high, code)
    return likely
