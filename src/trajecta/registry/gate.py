"""The checks that a version must pass to become champion."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from trajecta.bundle.store import Bundle
from trajecta.errors import UserError
from trajecta.registry.consent import withdrawal_notice
from trajecta.registry.data_sets import COHORT, RAW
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


class Gate:
    def __init__(self, registry: Registry, version: Version, champion: Version | None) -> None:
        self._registry, self._version, self._champion = registry, version, champion

    def for_promotion(self, overrides: Collection[str]) -> list[Check]:
        checks = self.for_rollback(overrides)
        if checks[0].result == "failed":
            return checks
        tests = {"parity": self._parity, "lineage": self._lineage}
        if self._version.kind == "risk":
            tests |= {"design": self._design, "rows": self._rows, "calibration": self._calibration}
            if self._champion:
                tests["comparison"] = self._comparison
        return checks + _run(tests, overrides)

    def for_rollback(self, overrides: Collection[str]) -> list[Check]:
        """A former champion was live before, so only what can have changed since is checked."""
        tests = {"integrity": self._integrity}
        if self._version.kind == "risk":
            tests["consent"] = self._consent
        return _run(tests, overrides)

    @cached_property
    def _bundle(self) -> Bundle:
        return load(self._registry, self._version)

    @cached_property
    def _unseen(self) -> "UnseenPeople":
        from trajecta.registry.comparison import UnseenPeople

        return UnseenPeople(self._registry.workspace)

    def _integrity(self) -> Verdict:
        bundle = self._bundle
        try:
            for graph in (name for name in bundle.files if name.endswith(".onnx")):
                bundle.session(graph)
            if self._version.kind == "risk":
                from trajecta.inference.risk import RiskModel

                RiskModel(bundle)
        except Exception as error:  # onnxruntime's errors share no other base
            return False, f"it does not load: {error}"
        return True, "it loads, and every file matches the ledger"

    def _consent(self) -> Verdict:
        notice = withdrawal_notice(self._registry, self._registry.read(), self._version)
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
        if self._version.kind == "risk":
            needed["cohort's DVC hash"] = lineage["data"].get(COHORT)
            if ((parameters or {}).get(COHORT) or {}).get("sources"):
                needed["raw data's DVC hash"] = lineage["data"].get(RAW)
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
            gap = self._unseen.calibration_gap(self._bundle)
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
        assert self._champion
        champion, ref = load(self._registry, self._champion), self._champion.ref
        new, old = self._bundle.manifest, champion.manifest
        if new.simulated and not old.simulated:
            return False, f"it was trained on simulated people, and {ref} on real ones"
        task, other = new.contract["task"], old.contract.get("task", {})
        if changed := [key for key in task if task[key] != other.get(key)]:
            return False, f"{ref} answers another question: its {', '.join(changed)} differs"
        gap = self._unseen.brier_gap(self._bundle, champion)
        return (
            gap.estimate <= BRIER_MARGIN and gap.low <= NEGLIGIBLE,
            f"Brier score minus that of {ref}: {gap} whom neither was trained on",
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
