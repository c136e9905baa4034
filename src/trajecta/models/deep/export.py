"""A torch network as an ONNX graph."""

import warnings
from collections.abc import Mapping, Sequence
from io import BytesIO

import onnx
import torch
from torch import nn

from trajecta.arrays import Array
from trajecta.models.deep.runtime import CPU, repeatable, tensors

OPSET = 18


def export(
    network: nn.Module,
    example: Mapping[str, Array],
    outputs: Sequence[str],
    free_second_axis: Sequence[str] = (),
    by_person: Sequence[str] = (),
) -> onnx.ModelProto:
    """The graph for any number of points. `example` is in the order of `forward`'s arguments.

    This is the TorchScript exporter: the newer one cannot keep a Python loop over visits, and
    writes source paths into the graph.
    """
    axes = {name: {0: "people" if name in by_person else "points"} for name in [*example, *outputs]}
    for name in axes.keys() & free_second_axis:
        axes[name][1] = f"{name}_steps"
    buffer = BytesIO()
    with repeatable(), warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings(
            "ignore", "Converting a tensor to a Python boolean", module="torch.nn"
        )
        # It warns of every LSTM, but ours has no initial state to freeze the batch size in.
        warnings.filterwarnings("ignore", "Exporting a model to ONNX with a batch_size other")
        warnings.filterwarnings("ignore", ".*If indices include negative values")  # none do
        torch.onnx.export(
            network,
            tuple(tensors(example, CPU).values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(example),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    return onnx.load_from_string(buffer.getvalue())
