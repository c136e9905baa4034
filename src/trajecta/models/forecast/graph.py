"""A forecaster's regressions as one ONNX graph."""

import numpy as np
from onnx import ModelProto, TensorProto

from trajecta.arrays import Floats
from trajecta.models.forecast.forecaster import COURSES, TERMS
from trajecta.models.graph_builder import GraphBuilder

PARTS = 3  # the median from the measure alone, what the person's context adds, and the log spread


def courses_graph(bias: Floats, shared: Floats, own: Floats, typical_years: float) -> ModelProto:
    """From `Standardiser.features` to COURSES: the mixed model's line, and what is added to it.

    `bias` is (measures, PARTS, TERMS). The weights `shared` and `own` add an axis of features.
    """
    measures, width, size = len(bias), own.shape[-1], shared.shape[-1]
    ends = np.cumsum([0, measures, measures, measures, measures * width, size])
    graph = GraphBuilder(int(ends[-1]))

    def shaped(source: str, *shape: int) -> str:
        return graph.add("Reshape", source, np.array([-1, measures, *shape]))

    # Weights are stored in single precision. Sums are in double, so a batch's size moves nothing.
    own_weights, shared_weights = (
        graph.add("Cast", table, to=TensorProto.DOUBLE)
        for table in (own.reshape(measures, -1, width), shared.reshape(-1, size).T)
    )
    with graph.in_double("features") as features:
        level, slope, context, personal, common = (
            graph.add("Slice", features, ends[[k]], ends[[k + 1]], np.array([1])) for k in range(5)
        )
        sums = graph.add(
            "Sum",
            graph.add("Einsum", shaped(personal, width), own_weights, equation="pmf,mtf->pmt"),
            shaped(graph.add("MatMul", common, shared_weights), PARTS * TERMS),
            bias.reshape(measures, -1),
        )
        alone, added, spread = (
            graph.add("Gather", sums, part, axis=2)
            for part in np.arange(PARTS * TERMS).reshape(PARTS, -1)
        )
        constant, linear = np.eye(TERMS)[:2]
        median = graph.add(
            "Sum",
            graph.add("Mul", shaped(level, 1), constant),
            graph.add("Mul", shaped(slope, 1), linear * typical_years),
            alone,
            graph.add("Mul", shaped(context, 1), added),
        )
        courses = shaped(graph.add("Concat", median, spread, axis=2), 2, TERMS)
    return graph.finish(graph.single(courses), COURSES, (measures, 2, TERMS))
