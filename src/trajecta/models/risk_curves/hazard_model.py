"""Log hazards that are piecewise linear in some features, and the same as an ONNX graph."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from trajecta.arrays import Floats

if TYPE_CHECKING:
    from onnx import ModelProto

HAZARDS = "hazards"  # the graph's output
MIN_LOG_HAZARD, MAX_LOG_HAZARD = -40.0, 2.5
MIN_SCORE = 1e-3


@dataclass(frozen=True)
class HazardModel:
    """log h = [1, x, max(x @ directions - knots, 0)] @ coefficients, for standardised x.

    The hinges let a hazard bend with one feature, or with the sum or difference of two.
    """

    starts: Floats  # (bins,) years since the point
    directions: Floats  # (features, hinges)
    knots: Floats  # (hinges,)
    coefficients: Floats  # (1 + features + hinges, transitions, bins)

    def design(self, features: Floats) -> Floats:
        hinges = np.maximum(features @ self.directions - self.knots, 0)
        return np.hstack([np.ones((len(features), 1)), features, hinges])

    def hazards(self, features: Floats) -> Floats:
        """(points, transitions, bins) in events a year."""
        return hazards_from(np.tensordot(self.design(features), self.coefficients, 1))

    def to_onnx(self) -> "ModelProto":
        """From float32 `features` to HAZARDS, in double precision."""
        from onnx import TensorProto

        from trajecta.models.graph_builder import GraphBuilder

        width = len(self.directions)
        table = self.coefficients.reshape(len(self.coefficients), -1)
        graph = GraphBuilder(width, np.float64)
        terms = features = graph.add("Cast", "features", to=TensorProto.DOUBLE)
        if len(self.knots):
            bent = graph.add("Relu", graph.add("Gemm", features, self.directions, -self.knots))
            terms = graph.add("Concat", features, bent, axis=1)
        logs = graph.add("Gemm", terms, table[1:], table[0])
        flat = graph.add("Exp", graph.add("Clip", logs, MIN_LOG_HAZARD, MAX_LOG_HAZARD))
        shape = self.coefficients.shape[1:]
        return graph.finish(graph.add("Reshape", flat, np.array([-1, *shape])), HAZARDS, shape)


def hazards_from(logs: Floats) -> Floats:
    hazards: Floats = np.exp(logs.clip(MIN_LOG_HAZARD, MAX_LOG_HAZARD))
    return hazards


def head_inputs(score: Floats, age: Floats, male: Floats) -> Floats:
    """(points, 3) float32: the log cumulative hazard that the score implies, age, and sex."""
    inputs = np.empty((len(score), 3), dtype=np.float32)
    inputs[:, 0] = np.log(-np.log1p(-np.minimum(np.maximum(score, MIN_SCORE), 1 - MIN_SCORE)))
    inputs[:, 1] = (age - 75) / 10
    inputs[:, 2] = np.where(np.isnan(male), 0, male - 0.5)
    return inputs
