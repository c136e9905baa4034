"""A random forest and gradient boosting that learn chances as they are, through XGBoost."""

import json
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xgboost

from trajecta.arrays import Floats
from trajecta.models.contract import TrainingSet

if TYPE_CHECKING:
    from trajecta.models.graph_builder import GraphBuilder

ROWS_A_TREE = 5000
BOOSTING_DISTANCE = 2  # the learning rate times the number of trees


@dataclass(frozen=True)
class Trees:
    """One output for each class but the first, each learned against the rest.

    Trees approximate a weighted sum poorly, so they are given a linear model's logits: as further
    features, and, for boosting, as the start that they correct.
    """

    booster: xgboost.Booster
    linear: Floats  # (features + 1, outputs), the intercepts last
    mean: Floats | None  # (outputs,) to which a forest adds; None for boosting

    def predict_proba(self, features: Floats) -> Floats:
        logits = _logits(features, self.linear)
        sums = self.booster.inplace_predict(np.hstack([features, logits]), predict_type="margin")
        sums = sums.reshape(logits.shape)
        later = 1 / (1 + np.exp(-sums - logits)) if self.mean is None else sums + self.mean
        chances = np.column_stack([1 - later.sum(axis=1), later]).clip(0, 1)
        shares: Floats = chances / chances.sum(axis=1, keepdims=True)
        return shares

    def add_to(self, graph: "GraphBuilder") -> str:
        """The same as `predict_proba`, as part of a graph."""
        outputs = self.linear.shape[1]
        with graph.in_double("features") as features:
            logits = graph.add("Gemm", features, self.linear[:-1], self.linear[-1])
        logits = graph.single(logits)
        sums = add_trees(
            graph, graph.add("Concat", "features", logits, axis=1), self.booster, outputs
        )
        if self.mean is None:
            later = graph.add("Sigmoid", graph.add("Add", sums, logits))
        else:
            later = graph.add("Add", sums, self.mean)
        spread = np.hstack([-np.ones((outputs, 1)), np.eye(outputs)])
        chances = graph.add("Gemm", later, spread, np.eye(outputs + 1)[0])
        return graph.add("LpNormalization", graph.add("Clip", chances, 0.0, 1.0), p=1)


def fit_trees(
    features: Floats,
    training: TrainingSet,
    logistic: Any,
    trees: int,
    smallest_leaf: int,
    seed: int,
) -> list[Trees]:
    """The forest and the boosted trees, on top of a fitted `logistic` regression.

    No leaf holds under `smallest_leaf` points.
    """
    targets, weights, (rows, width) = training.chances[:, 1:], training.weights, features.shape
    linear = np.vstack([logistic.coef_.T, logistic.intercept_]).astype(np.float64)
    if linear.shape[1] > 1:  # each class against the mean of the others
        linear = (linear - (linear.sum(axis=1, keepdims=True) - linear) / len(targets.T))[:, 1:]
        linear[-1] -= np.log(len(targets.T))
    logits, mean = _logits(features, linear), weights @ targets / weights.sum()
    shared = {
        "subsample": min(0.5, ROWS_A_TREE / rows),
        "colsample_bynode": width**-0.5,
        "max_bin": 32,
        "nthread": 1,
        "seed": seed,
    }
    table = np.hstack([features, logits])
    data = xgboost.QuantileDMatrix(table, targets - mean, weight=weights, max_bin=32, nthread=1)
    forest = {"num_parallel_tree": trees, "eta": 1, "lambda": 0, "max_depth": 6, "base_score": 0}
    grown = xgboost.train(shared | forest | {"min_child_weight": smallest_leaf}, data, 1)

    data.set_info(label=targets, base_margin=logits)
    boosting = {
        "objective": "binary:logistic",
        "base_score": 0.5,
        "eta": min(BOOSTING_DISTANCE / trees, 0.25),
        "max_depth": 3,
        "min_child_weight": smallest_leaf / 4,  # a point weighs at most p(1 - p)
    }
    return [
        Trees(grown, linear, mean),
        Trees(xgboost.train(shared | boosting, data, trees), linear, None),
    ]


def _logits(features: Floats, linear: Floats) -> Floats:
    """Summed in double precision, so that the graph's rounding cannot cross a tree's split."""
    return np.asarray(features @ linear[:-1] + linear[-1], dtype=np.float32)


def add_trees(graph: "GraphBuilder", source: str, booster: xgboost.Booster, outputs: int) -> str:
    """(points, outputs) the sums of the booster's leaves, without its base score."""
    model = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]
    nodes: list[tuple[Any, ...]] = []
    leaves: list[tuple[Any, ...]] = []
    for number, (tree, output) in enumerate(zip(model["trees"], model["tree_info"], strict=True)):
        keys = (
            "left_children",
            "right_children",
            "split_indices",
            "split_conditions",
            "default_left",
        )
        for node, (left, right, feature, value, missing) in enumerate(
            zip(*map(tree.get, keys), strict=True)
        ):
            if left < 0:
                nodes.append((number, node, "LEAF", 0, 0.0, 0, 0, 0))
                leaves.append((number, node, output, float(value)))
            else:
                nodes.append(
                    (number, node, "BRANCH_LT", feature, float(value), left, right, missing)
                )
    return graph.add_trees(source, nodes, leaves, outputs)
