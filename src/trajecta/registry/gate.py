"""The checks that a version must pass to become champion."""

from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal, Self

from trajecta.bundle.store import Bundle
from trajecta.errors import UserError
from trajecta.registry.consent import bundle_notice, withdrawal_notice
from trajecta.registry.data_sets import COHORT, RAW, SITE
from trajecta.registry.eligibility import OVERRIDABLE, design_bar, rows_bar
from trajecta.registry.ledger import Version
from trajecta.registry.refs import load
from trajecta.registry.store import Registry

if TYPE_CHECKING:
    from trajecta.registry.comparison import UnseenPeople

CALIBRATION_TOLERANCE = 0.05
BRIER_MARGIN = 0.005  # a Brier score may be this much worse, as long as chance explains it
NEGLIGIBLE = 0.0005

Verdict = tuple[bool, str]


@dataclass(frozen=True)
class Check:
    name: str
    result: Literal["passed", "failed", "overridden"]
    finding: str


@dataclass(frozen=True)
class Subject:
    """What the gate judges: a registered `version`, or a folder's `bundle`."""

    ref: str
    name: str
    kind: str
    version: Version | None = None
    bundle: Bundle | None = None

    @classmethod
    def of(cls, version: Version) -> Self:
        return cls(version.ref, version.name, version.kind, version)

    def load(self, registry: Registry) -> Bundle:
        bundle = load(registry, self.version) if self.version else self.bundle
        assert bundle
        return bundle


def other_question(one: Bundle, other: Bundle) -> list[str]:
    """The settings in which two risk models' tasks differ."""
    task, others = one.manifest.contract["task"], other.manifest.contract.get("task", {})
    return [key for key in task if task[key] != others.get(key)]


class Gate:
    def __init__(self, registry: Registry, subject: Subject, champion: Subject | None) -> None:
        self._registry, self._subject, self._champion = registry, subject, champion

    def for_promotion(self, overrides: Collection[str]) -> list[Check]:
        checks = self.for_rollback(overrides)
        if checks[0].result == "failed":
            return checks
        tests = {"parity": self._parity, "lineage": self._lineage}
        if self._subject.kind == "risk":
            tests |= {"design": self._design, "rows": self._rows, "calibration": self._calibration}
            if self._champion:
                tests["comparison"] = self._comparison
        return checks + _run(tests, overrides)

    def for_rollback(self, overrides: Collection[str]) -> list[Check]:
        """A former champion was live before, so only what can have changed since is checked."""
        tests = {"integrity": self._integrity}
        if self._subject.kind == "risk":
            tests["consent"] = self._consent
        return _run(tests, overrides)

    @cached_property
    def _bundle(self) -> Bundle:
        return self._subject.load(self._registry)

    @cached_property
    def unseen(self) -> "UnseenPeople":
        from trajecta.registry.comparison import UnseenPeople

        return UnseenPeople(self._registry.workspace)

    def _integrity(self) -> Verdict:
        bundle = self._bundle
        try:
            for graph in (name for name in bundle.files if name.endswith(".onnx")):
                bundle.session(graph)
            if self._subject.kind == "risk":
                from trajecta.inference.risk import RiskModel

                RiskModel(bundle)
        except Exception as error:  # onnxruntime's errors share no other base
            return False, f"it does not load: {error}"
        return True, "it loads, and every file matches the ledger"

    def _consent(self) -> Verdict:
        registry, version = self._registry, self._subject.version
        if version:
            notice = withdrawal_notice(registry, registry.read(), version)
        else:
            notice = bundle_notice(registry, self._bundle)
        return not notice, notice or "nobody whom it used has withdrawn"

    def _parity(self) -> Verdict:
        from trajecta.training.export import PARITY_TOLERANCE

        error = self._bundle.manifest.parity_error
        if error is None:
            return False, "its ONNX graph was never compared with the trained model"
        finding = f"ONNX differs from the trained model by {error:.1g}; limit {PARITY_TOLERANCE:g}"
        return error <= PARITY_TOLERANCE, finding

    def _lineage(self) -> Verdict:
        lineage = self._bundle.manifest.lineage
        code, parameters = lineage["code"], lineage.get("parameters")
        needed = {
            "git commit": code["commit"],
            "package versions": code.get("packages"),
            "parameters": parameters,
        }
        if self._subject.kind == "risk":
            needed["cohort's DVC hash"] = lineage["data"].get(COHORT)
            if ((parameters or {}).get(COHORT) or {}).get("sources"):
                needed["raw data's DVC hash"] = lineage["data"].get(RAW)
            if "recalibration" in lineage:
                needed["site's DVC hash"] = lineage["data"].get(SITE)
        if lacking := [name for name, value in needed.items() if not value]:
            return False, f"it does not record: {', '.join(lacking)}"
        return True, f"it records: {', '.join(needed)}"

    def _design(self) -> Verdict:
        bar = design_bar(self._bundle)
        return not bar, bar or "prospective"

    def _rows(self) -> Verdict:
        bar, holds = rows_bar(self._bundle), self._bundle.manifest.holds_rows
        return not bar, bar or ("held, as the config allows" if holds else "no training rows")

    def _calibration(self) -> Verdict:
        """On the training people by cross-validation, and on strangers with room for chance."""
        verdicts = []
        scores = self._bundle.manifest.metrics.get("cv", {})
        if scores.get("mean_risk") is not None:
            off = scores["mean_risk"] - scores["observed_risk"]
            verdicts.append((abs(off) <= CALIBRATION_TOLERANCE, f"{off:+.3f} cross-validated"))
        try:
            gap = self.unseen.calibration_gap(self._bundle)
            if "recalibration" in self._bundle.manifest.lineage:
                verdicts.clear()  # the same figure, without the room that a small site needs
            verdicts.append((max(gap.low, -gap.high) <= CALIBRATION_TOLERANCE, str(gap)))
        except UserError:
            if not verdicts:
                raise
        findings = ", ".join(finding for _, finding in verdicts)
        return (
            all(passed for passed, _ in verdicts),
            f"predicted minus observed: {findings}; limit {CALIBRATION_TOLERANCE}",
        )

    def _comparison(self) -> Verdict:
        from trajecta.registry.comparison import brier_gap

        assert self._champion
        champion, ref = self._champion.load(self._registry), self._champion.ref
        new, old = self._bundle.manifest, champion.manifest
        if new.simulated and not old.simulated:
            return False, f"it was trained on simulated people, and {ref} on real ones"
        if changed := other_question(self._bundle, champion):
            return False, f"{ref} answers another question: its {', '.join(changed)} differs"
        pair = self._bundle, champion
        gap = brier_gap(self.unseen.meant_for(*pair), *pair)
        whose = "whom neither was trained on"
        if "recalibration" in new.lineage:
            whose = "at its site, by cross-validation"
            with suppress(UserError):  # it decides nothing, but whoever promotes should see it
                home = brier_gap(self.unseen.in_cohort(*pair), *pair)
                whose += f"; {home} of the workspace's cohort, whom it would serve too"
        return (
            gap.estimate <= BRIER_MARGIN and gap.low <= NEGLIGIBLE,
            f"Brier score minus that of {ref}: {gap} {whose}",
        )


def _run(tests: Mapping[str, Callable[[], Verdict]], overrides: Collection[str]) -> list[Check]:
    checks = []
    for name, test in tests.items():
        try:
            passed, finding = test()
        except UserError as error:
            passed, finding = False, str(error)
        waived = name in overrides and name in OVERRIDABLE
        checks.append(
            Check(name, "passed" if passed else "overridden" if waived else "failed", finding)
        )
    return checks
