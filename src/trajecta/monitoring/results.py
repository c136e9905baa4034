"""What `monitor` found, as JSON and as a page. Nothing describes fewer than `smallest` people."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from trajecta.bundle.store import Bundle
from trajecta.cohort.table import Cohort
from trajecta.metrics.follow_up import SIDES, Accuracy
from trajecta.metrics.resampling import Interval
from trajecta.monitoring.slippage import MIN_EXPECTED, SLIPPED, STEADY, Group, Slippage
from trajecta.report.evidence import as_numbers
from trajecta.report.rendering import render
from trajecta.report.shift import Shift
from trajecta.report.style import BLUE, FAINT, GREY, ORANGE, house_style, panel, shortened, to_svg
from trajecta.training.held_out import require_curves
from trajecta.training.recalibration import RECALIBRATION

MAX_DRAWN = 14  # groups


@dataclass(frozen=True)
class Row:
    """Figures that would describe too few people are None or NaN."""

    name: str
    people: int | None
    onsets: int | None
    expected: float | None
    ratio: Interval  # of the true hazard to the model's
    auc: Interval
    alarms: list[str]

    def as_json(self) -> dict[str, Any]:
        counts = {key: own for key, own in vars(self).items() if key not in ("ratio", "auc")}
        return counts | as_numbers({"hazard_ratio": self.ratio, "auc": self.auc})


@dataclass(frozen=True)
class Monitored:
    ref: str
    bundle: Bundle
    slippage: Slippage
    shifts: dict[str, Shift]
    notes: list[str]
    smallest: int
    simulated_people: bool

    @property
    def simulated(self) -> bool:
        return self.simulated_people or self.bundle.manifest.simulated

    @property
    def overall(self) -> Row:
        return self._group(self.slippage.overall)

    @property
    def at_training(self) -> Row:
        when = RECALIBRATION if RECALIBRATION in self.bundle.manifest.lineage else "training"
        return self._row(f"At {when}, cross-validated", self.slippage.baseline, [])

    @property
    def earlier(self) -> Row:
        return self._row("At training, the test people", self.slippage.earlier, [])

    @property
    def groups(self) -> dict[str, list[Row]]:
        by_factor = self.slippage.by_factor
        return {factor: list(map(self._group, own)) for factor, own in by_factor.items()}

    @property
    def findings(self) -> list[str]:
        """The verdict in sentences, with what to do next."""
        verdict, expected = self.slippage.verdict, self.overall.expected
        if verdict == SLIPPED:
            way_out = "Check the data. Then `trajecta run` retrains, or `recalibrate` adjusts."
            return [*self.slippage.alarms, way_out]
        if verdict == STEADY:
            return ["No figure is clearly worse than at training."]
        if not self.slippage.overall.accuracy.people:
            return ["No follow-up has arrived since it was made. `trajecta add` takes an export."]
        so_far = f", and it expects {expected:.0f} so far" if expected else ""
        return [f"It takes follow-up in which the model expects {MIN_EXPECTED} onsets{so_far}."]

    def as_json(self) -> dict[str, Any]:
        manifest = self.bundle.manifest
        return {
            "model": self.ref,
            "name": manifest.name,
            "digest": self.bundle.digest,
            "simulated": self.simulated,
            "verdict": self.slippage.verdict,
            "findings": self.findings,
            "notes": self.notes,
            "overall": self.overall.as_json(),
            "at_training": self.at_training.as_json(),
            "test_people_at_training": self.earlier.as_json(),
            "groups": {name: [row.as_json() for row in own] for name, own in self.groups.items()},
            "shift": {name: asdict(shift) for name, shift in self.shifts.items()},
        }

    def _group(self, group: Group) -> Row:
        return self._row(group.name, group.accuracy, group.alarms)

    def _row(self, name: str, found: Accuracy, alarms: list[str]) -> Row:
        unknown, expected = np.full(3, np.nan), round(found.expected, 1)
        if found.people < self.smallest:
            return Row(name, None if found.people else 0, None, None, unknown, unknown, alarms)
        if min(found.onsets, found.people - found.onsets) < self.smallest:
            return Row(name, found.people, None, expected, unknown, unknown, alarms)
        auc = (found.auc + SIDES * np.sqrt(found.auc_variance)).clip(0, 1)
        return Row(name, found.people, found.onsets, expected, _ratio(found), auc, alarms)


def page(found: list[Monitored], cohort: Cohort, skipped: dict[str, str]) -> bytes:
    chapters = [
        {
            "found": own,
            "task": require_curves(own.bundle, "monitor"),
            "shifts": own.shifts,
            "figures": _draw(own),
        }
        for own in found
    ]
    return render("monitoring.html", chapters=chapters, cohort=cohort, skipped=skipped)


def percent(share: float, _: object) -> str:
    """For the ticks of an axis."""
    return f"{100 * share:g}%"


def _ratio(found: Accuracy) -> Interval:
    error = np.sqrt(found.dispersion / found.onsets)
    return np.asarray(found.onsets / found.expected * np.exp(SIDES * error))


def _draw(found: Monitored) -> dict[str, bytes]:
    if found.overall.onsets is None:
        return {}
    with house_style():
        figures = {"groups": _by_group(found)}
        if len(found.slippage.by_risk) > 1:
            figures["calibration"] = _calibration(found.slippage.by_risk)
        return {name: to_svg(figure, found.simulated) for name, figure in figures.items()}


def _by_group(found: Monitored) -> Figure:
    groups = [row for own in found.groups.values() for row in own]
    drawn = sorted(range(len(groups)), key=lambda k: not groups[k].alarms)[:MAX_DRAWN]
    rows = [found.overall, *(groups[k] for k in sorted(drawn))]
    figure, axes = panel("Onsets seen over onsets expected", "Hazard ratio", "", left=0.42)
    axes.axvspan(*found.at_training.ratio[1:], color=FAINT, zorder=0)
    axes.axvline(1, color=GREY, linestyle=":", linewidth=1)
    for place, row in enumerate(rows):
        colour, marker = (ORANGE, "^") if row.alarms else (BLUE, "o")
        axes.plot(row.ratio[1:], [place, place], color=colour, linewidth=1.2)
        axes.plot(row.ratio[0], place, marker, color=colour)
    reach = max(2.2, 1.1 * np.exp(np.abs(np.log([row.ratio for row in rows])).max()))
    axes.set(xscale="log", xlim=(1 / reach, reach), ylim=(len(rows) - 0.5, -0.5))
    step = 2 ** max(int(np.log2(reach)), 1)
    axes.set_xticks([1 / step, 1, step], [f"{1 / step:.2g}", "1", f"{step}"])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_yticks(range(len(rows)), [shortened(row.name, 17) for row in rows])
    axes.grid(False)
    return figure


def _calibration(groups: list[Accuracy]) -> Figure:
    figure, axes = panel("Calibration", "Expected onsets a year", "Onsets seen a year")
    expected = np.array([own.expected / own.years for own in groups])
    seen = np.array([_ratio(own) for own in groups]).T * expected
    top = 1.05 * max(seen.max(), expected.max())
    axes.plot([0, top], [0, top], ":", color=GREY, linewidth=1)
    axes.errorbar(expected, seen[0], abs(seen[1:] - seen[0]), fmt="o-", color=BLUE, elinewidth=1)
    axes.set(xlim=(0, top), ylim=(0, top))
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(percent)
    return figure
