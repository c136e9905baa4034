"""Building an ONNX graph over one table of features, an operation at a time."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

OPSETS = {"": 18, "ai.onnx.ml": 3, "com.microsoft": 1}
IR_VERSION = 10


class GraphBuilder:
    """The input is `features`, (points, width) float32. Constants take the type `precision`."""

    def __init__(self, width: int, precision: type[np.floating[Any]] = np.float32) -> None:
        self.precision = precision
        features = helper.make_tensor_value_info("features", TensorProto.FLOAT, [None, width])
        self.graph = helper.make_graph([], "trajecta", [features], [])

    def add(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        """Append a node and name its result. An input is an earlier result, or a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        result = f"{operation}_{len(self.graph.node)}"
        self.graph.node.append(helper.make_node(operation, names, [result], **attributes))
        return result

    def add_trees(
        self, source: str, nodes: list[tuple[Any, ...]], leaves: list[tuple[Any, ...]], outputs: int
    ) -> str:
        """(points, outputs) the sums of the leaves that each row of `source` reaches.

        A node is (tree, node, mode, feature, threshold, node if true, node if false, whether a
        missing value counts as true), and a leaf (tree, node, output, value).
        """
        of_nodes = "treeids nodeids modes featureids values truenodeids falsenodeids"
        names = [f"nodes_{name}" for name in (*of_nodes.split(), "missing_value_tracks_true")]
        names += [f"target_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
        columns = [*zip(*nodes, strict=True), *zip(*leaves, strict=True)]
        attributes = dict(zip(names, columns, strict=True))
        return self.add(
            "TreeEnsembleRegressor", source, domain="ai.onnx.ml", n_targets=outputs, **attributes
        )

    @contextmanager
    def in_double(self, source: str) -> Iterator[str]:
        """Yield `source` in double precision, which constants take too until the block ends."""
        before, self.precision = self.precision, np.float64
        yield self.add("Cast", source, to=TensorProto.DOUBLE)
        self.precision = before

    def single(self, source: str) -> str:
        return self.add("Cast", source, to=TensorProto.FLOAT)

    def finish(self, result: str, name: str, shape: tuple[int, ...]) -> ModelProto:
        """The model whose output `name` is `result`, of `shape` for each point."""
        self.graph.node.append(helper.make_node("Identity", [result], [name]))
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.precision))
        self.graph.output.append(helper.make_tensor_value_info(name, kind, [None, *shape]))
        opsets = [helper.make_opsetid(*opset) for opset in OPSETS.items()]
        return helper.make_model(self.graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _constant(self, value: Any) -> str:
        array, name = np.asarray(value), f"constant_{len(self.graph.initializer)}"
        array = array.astype(self.precision) if array.dtype.kind == "f" else array
        self.graph.initializer.append(numpy_helper.from_array(array, name))
        return name
