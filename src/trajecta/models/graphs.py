"""Fitted classifiers as one soft-voting ONNX graph."""

from collections.abc import Sequence
from functools import partial, reduce
from itertools import chain, combinations
from typing import Any

import numpy as np
from onnx import ModelProto, compose, helper
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis, QuadraticDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.kernel_approximation import RBFSampler
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC, NuSVC

from trajecta.models.calibration import MIN_PROBABILITY, Calibration
from trajecta.models.contract import OUTPUT
from trajecta.models.graph_builder import OPSETS, GraphBuilder

# In single precision, near-equal distances would pick other neighbours, and long sums of log
# densities would drift.
IN_DOUBLE = (KNeighborsClassifier, GaussianNB, BernoulliNB, QuadraticDiscriminantAnalysis)


def voting_graph(members: Sequence[Any], calibration: Calibration | None) -> ModelProto:
    """From `features` to the members' mean probabilities, calibrated if asked."""
    graph = GraphBuilder(members[0].n_features_in_)
    result = graph.add("Mean", *(add_classifier(graph, "features", member) for member in members))
    if calibration:
        logs = graph.add("Log", graph.add("Max", result, MIN_PROBABILITY))
        scaled = graph.add("Mul", logs, calibration.slope)
        result = graph.add("Softmax", graph.add("Add", scaled, calibration.intercepts))
    return graph.finish(result, OUTPUT, (len(members[0].classes_),))


def add_classifier(graph: GraphBuilder, source: str, member: Any) -> str:
    """(points, classes) the probabilities that `member` gives for the float32 table `source`."""
    if hasattr(member, "add_to"):
        return str(member.add_to(graph))
    if isinstance(member, Pipeline):
        return add_classifier(graph, add_transformer(graph, source, member[:-1]), member[-1])
    if hasattr(member, "best_estimator_"):  # a search over parameters
        return add_classifier(graph, source, member.best_estimator_)
    if isinstance(member, VotingClassifier):
        votes = [add_classifier(graph, source, own) for own in member.estimators_]
        weights = np.array(member._weights_not_none or [1] * len(votes), dtype=float)
        return graph.add("Sum", *map(partial(graph.add, "Mul"), votes, weights / weights.sum()))
    # This spares importing skl2onnx, whose discriminant analysis is also wrong for two classes.
    if isinstance(member, LogisticRegression | LinearDiscriminantAnalysis):
        rows = np.column_stack([member.coef_, member.intercept_])
        rows = np.vstack([0 * rows, rows]) if len(rows) == 1 else rows
        with graph.in_double(source) as features:  # without a penalty, large terms cancel
            logits = graph.add("Gemm", features, rows[:, :-1].T, rows[:, -1])
        return graph.single(graph.add("Softmax", logits))
    if isinstance(member, HistGradientBoostingClassifier):
        return _add_histogram_boosting(graph, source, member)
    if isinstance(member, CalibratedClassifierCV) and _is_one_sigmoid_svm(member):
        with graph.in_double(source) as features:
            vote = _add_support_vectors(graph, features, *member.calibrated_classifiers_)
        return graph.single(vote)
    options: dict[str, object] = {"zipmap": False}
    if not isinstance(member, IN_DOUBLE):
        return graph.single(_add_converted(graph, source, member, options)[1])
    if getattr(member, "effective_metric_", None) == "euclidean":
        options["optim"] = "cdist"
    with graph.in_double(source) as features:
        return graph.single(_add_converted(graph, features, member, options)[1])


def add_transformer(graph: GraphBuilder, source: str, step: Any) -> str:
    """What `step.transform` gives for `source`, which has the graph's current precision."""
    if isinstance(step, Pipeline):
        return reduce(partial(add_transformer, graph), (own for _, own in step.steps), source)
    if step in (None, "passthrough"):
        return source
    if isinstance(step, RBFSampler):  # which skl2onnx cannot convert
        waves = graph.add("Gemm", source, step.random_weights_, step.random_offset_)
        return graph.add("Mul", graph.add("Cos", waves), np.sqrt(2 / step.n_components))
    return _add_converted(graph, source, step, {})[0]


def _add_converted(
    graph: GraphBuilder, source: str, estimator: Any, options: dict[str, object]
) -> list[str]:
    """The outputs of skl2onnx's graph for `estimator`."""
    from skl2onnx import to_onnx

    sample = np.zeros((1, estimator.n_features_in_), graph.precision)
    converted = to_onnx(estimator, sample, options={id(estimator): options}, target_opset=OPSETS)
    part = compose.add_prefix_graph(converted.graph, f"part_{len(graph.graph.node)}_")
    graph.graph.initializer.extend(part.initializer)
    graph.graph.node.append(helper.make_node("Identity", [source], [part.input[0].name]))
    graph.graph.node.extend(part.node)
    return [output.name for output in part.output]


def _add_histogram_boosting(graph: GraphBuilder, source: str, model: Any) -> str:
    """Its thresholds are doubles. Rounded down, they part float32 values in just the same way."""
    nodes: list[tuple[Any, ...]] = []
    leaves: list[tuple[Any, ...]] = []
    classes, each = len(model.classes_), model.n_trees_per_iteration_
    for number, tree in enumerate(chain.from_iterable(model._predictors)):
        exact = tree.nodes["num_threshold"]
        limits = exact.astype(np.float32)
        limits = np.where(limits > exact, np.nextafter(limits, np.float32("-inf")), limits)
        fields = tree.nodes[["is_leaf", "value", "feature_idx", "left", "right"]].tolist()
        for node, (is_leaf, value, feature, left, right) in enumerate(fields):
            mode = "LEAF" if is_leaf else "BRANCH_LEQ"
            nodes.append((number, node, mode, feature, float(limits[node]), left, right, 0))
            if is_leaf:
                leaves.append((number, node, number % each, value))
    sums = graph.add_trees(source, nodes, leaves, each)
    logits = np.eye(classes)[-each:]  # of two classes, only the second has trees
    return graph.add(
        "Softmax", graph.add("Gemm", sums, logits, model._baseline_prediction @ logits)
    )


def _is_one_sigmoid_svm(member: Any) -> bool:
    is_single = len(member.calibrated_classifiers_) == 1 and member.method == "sigmoid"
    return is_single and isinstance(member.estimator, SVC | NuSVC)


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
