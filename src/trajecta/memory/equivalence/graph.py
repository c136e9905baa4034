"""A tested population as an ONNX graph, which holds its weights."""

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from trajecta.memory.equivalence.result import Population


def population_graph(population: Population) -> bytes:
    """From `samples` (trials,) and `comparisons` (trials, shown) to the chance of each choice.

    The weights stay in double precision: those of distant relations can underflow a float.
    """
    settings, node = population.settings, helper.make_node
    constants = {
        "weights": population.weights.transpose(1, 2, 0),  # one lookup then gives every agent
        "zero": np.array(0.0),
        "one": np.array(1.0),
        "second_axis": np.array([1]),
        "third_axis": np.array([2]),
    }
    nodes = [
        node("Shape", ["comparisons"], ["shape"]),
        node("Unsqueeze", ["samples", "second_axis"], ["sample_column"]),
        node("Expand", ["sample_column", "shape"], ["sample_grid"]),
        node("Unsqueeze", ["sample_grid", "third_axis"], ["rows"]),
        node("Unsqueeze", ["comparisons", "third_axis"], ["columns"]),
        node("Concat", ["rows", "columns"], ["links"], axis=2),
        node("GatherND", ["weights", "links"], ["shown"]),
        node("ReduceSum", ["shown", "second_axis"], ["shown_total"]),
        node("Greater", ["shown_total", "zero"], ["known"]),
        node("Where", ["known", "shown", "one"], ["odds"]),
        node("ReduceSum", ["odds", "second_axis"], ["total"]),
        node("Div", ["odds", "total"], ["shares" if settings.enhanced else "agent_probabilities"]),
    ]
    if settings.enhanced:
        constants["beta_t"] = (
            population.parameters.beta_t
            if "beta_t" in settings.spread
            else np.array(settings.beta_t)
        )
        nodes += [
            node("Mul", ["shares", "beta_t"], ["scores"]),
            node("Softmax", ["scores"], ["agent_probabilities"], axis=1),
        ]
    nodes.append(
        node("ReduceMean", ["agent_probabilities", "third_axis"], ["probabilities"], keepdims=0)
    )
    tensor, agents = helper.make_tensor_value_info, len(population.weights)
    graph = helper.make_graph(
        nodes,
        "equivalence_agents",
        [
            tensor("samples", TensorProto.INT64, ["trials"]),
            tensor("comparisons", TensorProto.INT64, ["trials", "choices"]),
        ],
        [
            tensor("probabilities", TensorProto.DOUBLE, ["trials", "choices"]),
            tensor("agent_probabilities", TensorProto.DOUBLE, ["trials", "choices", agents]),
        ],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    content: bytes = model.SerializeToString()
    return content
