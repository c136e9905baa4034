"""Fitted classifiers as one soft-voting ONNX graph."""

from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np
from onnx import ModelProto, compose, helper
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from trajecta.models.calibration import MIN_PROBABILITY, Calibration
from trajecta.models.contract import OUTPUT
from trajecta.models.graph_builder import OPSETS, GraphBuilder


def voting_graph(members: Sequence[Any], calibration: Calibration | None) -> ModelProto:
    """From `features` to the members' mean probabilities, calibrated if asked."""
    graph = GraphBuilder(members[0].n_features_in_)
    result = graph.add("Mean", *(_add_member(graph, member) for member in members))
    if calibration:
        logs = graph.add("Log", graph.add("Max", result, MIN_PROBABILITY))
        scaled = graph.add("Mul", logs, calibration.slope)
        result = graph.add("Softmax", graph.add("Add", scaled, calibration.intercepts))
    return graph.finish(result, OUTPUT, (len(members[0].classes_),))


def _add_member(graph: GraphBuilder, member: Any) -> str:
    source = "features"
    if hasattr(member, "add_to"):
        return str(member.add_to(graph))
    if isinstance(member, Pipeline):  # random kernel features, which skl2onnx cannot convert
        kernel, member = member
        waves = graph.add("Gemm", source, kernel.random_weights_, kernel.random_offset_)
        source = graph.add("Mul", graph.add("Cos", waves), np.sqrt(2 / kernel.n_components))
    if isinstance(member, LogisticRegression):  # which spares importing skl2onnx
        rows = np.column_stack([member.coef_, member.intercept_])
        rows = np.vstack([0 * rows, rows]) if len(rows) == 1 else rows
        return graph.add("Softmax", graph.add("Gemm", source, rows[:, :-1].T, rows[:, -1]))
    if isinstance(member, CalibratedClassifierCV) and isinstance(member.estimator, SVC):
        with graph.in_double(source) as features:
            vote = _add_support_vectors(graph, features, *member.calibrated_classifiers_)
        return graph.single(vote)
    return _add_converted(graph, source, member)


def _add_converted(graph: GraphBuilder, source: str, member: Any) -> str:
    from skl2onnx import to_onnx

    # In single precision, near-equal distances would pick other neighbours.
    nearest = isinstance(member, KNeighborsClassifier)
    sample = np.zeros((1, member.n_features_in_), np.float64 if nearest else np.float32)
    options: dict[str, object] = {"zipmap": False}
    if nearest and member.metric == "euclidean":
        options["optim"] = "cdist"
    converted = to_onnx(member, sample, options={id(member): options}, target_opset=OPSETS)
    cast = graph.add("Cast", source, to=helper.np_dtype_to_tensor_dtype(sample.dtype))
    part = compose.add_prefix_graph(converted.graph, f"{cast}_")
    graph.graph.initializer.extend(part.initializer)
    graph.graph.node.append(helper.make_node("Identity", [cast], [part.input[0].name]))
    graph.graph.node.extend(part.node)
    return graph.single(part.output[1].name)


def _add_support_vectors(graph: GraphBuilder, features: str, calibrated: Any) -> str:
    """A kernel SVM with its sigmoids, in double precision.

    ONNX's own operator sums in single precision, which drifts over thousands of support vectors.
    """
    machine, classes = calibrated.estimator, len(calibrated.classes)
    vectors, gamma = machine.support_vectors_, float(machine._gamma)
    kernel = graph.add("MatMul", features, vectors.T)
    if machine.kernel == "rbf":
        own = graph.add("ReduceSumSquare", features, np.array([1]))
        squares = graph.add("Add", own, (vectors**2).sum(axis=1))
        distance = graph.add("Sub", squares, graph.add("Mul", kernel, 2.0))
        kernel = graph.add("Exp", graph.add("Mul", distance, -gamma))
    elif machine.kernel != "linear":
        kernel = graph.add("Add", graph.add("Mul", kernel, gamma), float(machine.coef0))
        if machine.kernel == "poly":
            kernel = graph.add("Pow", kernel, float(machine.degree))
        else:
            kernel = graph.add("Tanh", kernel)

    # One margin for each pair of classes, from the support vectors of those two.
    pairs, owner = (
        list(combinations(range(classes), 2)),
        np.repeat(range(classes), machine.n_support_),
    )
    dual = machine.dual_coef_
    by_pair = np.array([dual[j - 1] * (owner == i) + dual[i] * (owner == j) for i, j in pairs])
    margins = graph.add("Gemm", kernel, by_pair.T, machine.intercept_)
    if classes > 2:  # scikit-learn counts each class's wins, and breaks ties by the margins
        sides = np.array([np.eye(classes)[i] - np.eye(classes)[j] for i, j in pairs])
        wins = graph.add(
            "Gemm", graph.add("Sign", margins), sides / 2, np.full(classes, (classes - 1) / 2)
        )
        total = graph.add("MatMul", margins, sides)
        bound = graph.add("Mul", graph.add("Add", graph.add("Abs", total), 1.0), 3.0)
        margins = graph.add("Add", wins, graph.add("Div", total, bound))
    slopes, offsets = np.array([(each.a_, each.b_) for each in calibrated.calibrators]).T
    chances = graph.add("Sigmoid", graph.add("Gemm", margins, np.diag(-slopes), -offsets))
    if classes > 2:
        return graph.add("LpNormalization", chances, p=1)
    return graph.add("Gemm", chances, np.array([[-1.0, 1.0]]), np.array([1.0, 0.0]))
