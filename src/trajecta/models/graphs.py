"""scikit-learn classifiers as one soft-voting ONNX graph."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, ModelProto, TensorProto, compose, helper, numpy_helper
from skl2onnx import to_onnx
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline

from trajecta.models.calibration import MIN_PROBABILITY, Calibration
from trajecta.models.contract import OUTPUT

OPSETS = {"": 18, "ai.onnx.ml": 3, "com.microsoft": 1}
IR_VERSION = 10


def voting_graph(members: Sequence[Any], calibration: Calibration | None) -> ModelProto:
    """From `features` to the members' mean probabilities, calibrated if asked."""
    width, classes = members[0].n_features_in_, len(members[0].classes_)
    graph = helper.make_graph(
        [],
        "soft_vote",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, width])],
        [helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [None, classes])],
    )
    votes = [_add_member(graph, member, f"member{n}_") for n, member in enumerate(members)]
    graph.node.append(helper.make_node("Mean", votes, ["mean"]))
    result = "mean"
    if calibration:
        steps = {"Max": MIN_PROBABILITY, "Log": None, "Mul": calibration.slope}
        result = _chain(graph, result, steps | {"Add": calibration.intercepts, "Softmax": None})
    graph.node.append(helper.make_node("Identity", [result], [OUTPUT]))
    opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
    return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)


def _add_member(graph: GraphProto, member: Any, prefix: str) -> str:
    source = "features"
    if isinstance(member, Pipeline):  # random kernel features, which skl2onnx cannot convert
        kernel, member = member
        steps = {"MatMul": kernel.random_weights_, "Add": kernel.random_offset_, "Cos": None}
        source = _chain(graph, source, steps | {"Mul": np.sqrt(2 / kernel.n_components)})
    # In single precision, near-equal distances would pick other neighbours.
    nearest = isinstance(member, KNeighborsClassifier)
    sample = np.zeros((1, member.n_features_in_), np.float64 if nearest else np.float32)
    options: dict[str, object] = {"zipmap": False}
    if nearest and member.metric == "euclidean":
        options["optim"] = "cdist"
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Attribute `prob[AB]_`", FutureWarning)  # skl2onnx's use
        converted = to_onnx(member, sample, options={id(member): options}, target_opset=OPSETS)
    part = compose.add_prefix_graph(converted.graph, prefix)
    precision = helper.np_dtype_to_tensor_dtype(sample.dtype)
    graph.initializer.extend(part.initializer)
    graph.node.append(helper.make_node("Cast", [source], [part.input[0].name], to=precision))
    graph.node.extend(part.node)
    vote = f"{prefix}vote"
    graph.node.append(helper.make_node("Cast", [part.output[1].name], [vote], to=TensorProto.FLOAT))
    return vote


def _chain(graph: GraphProto, source: str, steps: dict[str, Any]) -> str:
    """Apply each operation in turn, with its constant operand if any; name the result."""
    for operation, constant in steps.items():
        inputs, source = [source], f"{source}_{operation}"
        if constant is not None:
            inputs.append(f"{source}_operand")
            graph.initializer.append(numpy_helper.from_array(np.array(constant, "f"), inputs[1]))
        graph.node.append(helper.make_node(operation, inputs, [source]))
    return source
