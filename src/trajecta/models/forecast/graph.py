"""A forecaster's regressions as one ONNX graph."""

import numpy as np
from onnx import ModelProto, TensorProto

from trajecta.arrays import Floats
from trajecta.models.forecast.forecaster import COURSES, TERMS
from trajecta.models.graph_builder import GraphBuilder


def courses_graph(bias: Floats, shared: Floats, own: Floats, typical_years: float) -> ModelProto:
    """From `Standardiser.features` to COURSES: the mixed model's line, and what is added to it.

    `bias` is (measures, 2, TERMS), and the weights `shared` and `own` have features as a last axis.
    """
    measures, width, size = len(bias), own.shape[-1], shared.shape[-1]
    ends = np.cumsum([0, measures, measures, measures * width, size])
    graph = GraphBuilder(int(ends[-1]))

    def shaped(source: str, *shape: int) -> str:
        return graph.add("Reshape", source, np.array([-1, measures, *shape]))

    # Weights are stored in single precision. Sums are in double, so a batch's size moves nothing.
    own_weights, shared_weights = (
        graph.add("Cast", table, to=TensorProto.DOUBLE)
        for table in (own.reshape(measures, -1, width), shared.reshape(-1, size).T)
    )
    with graph.in_double("features") as features:
        level, slope, personal, common = (
            graph.add("Slice", features, ends[[k]], ends[[k + 1]], np.array([1])) for k in range(4)
        )
        constant, linear = np.eye(2 * TERMS)[:2]
        parts = [
            graph.add("Mul", shaped(level, 1), constant),
            graph.add("Mul", shaped(slope, 1), linear * typical_years),
            graph.add("Einsum", shaped(personal, width), own_weights, equation="pmf,mtf->pmt"),
            shaped(graph.add("MatMul", common, shared_weights), 2 * TERMS),
            bias.reshape(measures, -1),
        ]
        total = shaped(graph.add("Sum", *parts), 2, TERMS)
    return graph.finish(graph.single(total), COURSES, (measures, 2, TERMS))
