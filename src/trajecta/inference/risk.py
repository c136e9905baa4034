"""A risk bundle, loaded. Evaluation, the command line and the service all predict through it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trajecta.arrays import Floats, Ints
from trajecta.bundle.store import Bundle
from trajecta.cohort.histories import DEMOGRAPHICS, STAGES, Histories
from trajecta.errors import UserError, first_few
from trajecta.features.encoder import Encoder, encoder_class, from_npz
from trajecta.features.preparation import Preparation
from trajecta.features.ranges import PERSONAL, InputRanges, input_table
from trajecta.models.calibration import Calibration
from trajecta.models.contract import OUTPUT

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

PREPARATION = "preparation.npz"
RANGES = "ranges.npz"
BATCH = 1024
BATCH_VISITS = 16_384  # a sequence model pads every history to the batch's longest


def encoder_file(member: str) -> str:
    return f"{member}.encoder.npz"


def graph_file(member: str) -> str:
    return f"{member}.onnx"


@dataclass(frozen=True)
class Member:
    encoder: Encoder
    session: "InferenceSession"


class RiskModel:
    """One trained model, or the calibrated mean of several."""

    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        if bundle.manifest.kind != "risk":
            raise UserError(f"{bundle.manifest.name} is a memory simulator, not a risk model.")
        contract = bundle.manifest.contract
        self.bundle = bundle
        self.stages: tuple[str, ...] = tuple(contract.get("stages", STAGES))
        self.event_stage: str = contract.get("event_stage", self.stages[-1])
        # The study's own, by name: "number" or "category".
        self.covariates: dict[str, str] = contract.get("study_covariates", {})
        self.classes: tuple[str, ...] = tuple(contract["classes"])
        self.horizon_years: float = contract["task"]["horizon_years"]
        # Balanced groups say nothing about how often people convert.
        self.result_name = "score" if contract["task"]["design"] == "retrospective" else "risk"
        is_conversion = contract["task"]["kind"] == "conversion"
        self._from_stage: str | None = contract["task"]["from_stage"] if is_conversion else None
        self.members = {
            name: Member(
                from_npz(encoder_class(kind), bundle.files[encoder_file(name)]),
                bundle.session(graph_file(name), threads),
            )
            for name, kind in contract["encoders"].items()
        }
        wanted = {name for member in self.members.values() for name in member.encoder.measures}
        self.preparation = from_npz(Preparation, bundle.files[PREPARATION]).restricted_to(wanted)
        self.measures = self.preparation.measures
        self.ranges = from_npz(InputRanges, bundle.files[RANGES]).restricted_to(self.measures)
        self._calibration = contract["calibration"] and Calibration(**contract["calibration"])

    def predict(self, histories: Histories) -> tuple[Floats, list[list[str]]]:
        """At each person's latest visit: (people, classes) probabilities, and that person's flags.

        The risk is the last class's probability. Impossible input is refused, never scored.
        """
        flags = self.screen(histories)
        return self.probabilities(histories, histories.latest), flags

    def probabilities(self, histories: Histories, points: Ints) -> Floats:
        """(points, classes) at any visits of unscreened histories."""
        parts = []
        for batch, rows in batches(histories.with_measures(self.measures), points):
            prepared = self.preparation.apply(batch)
            votes = [
                member.session.run([OUTPUT], member.encoder.encode(prepared, rows))[0]
                for member in self.members.values()
            ]
            parts.append(sum(votes) / len(votes))
        mean = np.concatenate(parts, dtype=np.float64)
        return self._calibration.apply(mean) if self._calibration else mean

    def screen(self, histories: Histories) -> list[list[str]]:
        """Refuse what cannot be right, and say for each person what makes their risk less sure."""
        if not any(name in histories.measures for name in self.measures):
            raise UserError(
                f"None of the measures of {self.bundle.manifest.name} is in the input. "
                f"It reads: {', '.join(self.measures)}."
            )
        table = input_table(histories.with_measures(self.measures))
        self.ranges.require_possible(table, histories)
        starts = histories.offsets[:-1]
        findings = {
            "outside the training range": np.logical_or.reduceat(
                self.ranges.unusual(table), starts
            ),
            "missing": np.logical_and.reduceat(np.isnan(table), starts),
        }
        findings["missing"][:, : len(PERSONAL)] = False
        flags: list[list[str]] = [[] for _ in starts]
        for finding, found in findings.items():
            for person in np.flatnonzero(found.any(axis=1)):
                names = [self.ranges.names[column] for column in np.flatnonzero(found[person])]
                flags[person].append(f"{finding}: {first_few(names)}")
        unseen = set(histories.scanner).difference(self.preparation.scanners, [""])
        if unseen and self.preparation.scanners:
            for person, scanner in sorted(
                set(zip(histories.person, histories.scanner, strict=True))
            ):
                if scanner in unseen:
                    flags[person].append(f"unseen scanner: {scanner}")
        if self._from_stage is not None:
            stage = histories.covariates[histories.latest, len(DEMOGRAPHICS) :] @ (1, 2)
            for person in np.flatnonzero(np.abs(stage - STAGES.index(self._from_stage)) > 0):
                diagnosis = STAGES[int(stage[person])]
                flags[person].append(
                    f"diagnosed {diagnosis}, and the model is for {self._from_stage}"
                )
        return flags


def batches(histories: Histories, points: Ints) -> Iterator[tuple[Histories, Ints]]:
    """The points in runs short enough to encode in bounded memory, with just their people."""
    if len(histories.age) <= BATCH and len(points) * len(histories.age) <= BATCH_VISITS:
        yield histories, points
        return
    longest = int(np.diff(histories.offsets).max())
    size = int(np.clip(BATCH_VISITS // longest, 1, BATCH))
    for start in range(0, len(points), size):
        yield histories.around(points[start : start + size])
