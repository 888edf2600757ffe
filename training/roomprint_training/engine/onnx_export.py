"""Converts a torch network to a compact ONNX model."""

import logging
import warnings

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

MIN_FLOAT16_ELEMENT_COUNT = 1024  # smaller weights stay in float32


def _convert_weights_to_float16(graph: onnx.GraphProto) -> None:
    """Store large weights as float16. ONNX Runtime casts them back once, when it loads the model."""
    for weights in graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and np.prod(weights.dims) >= MIN_FLOAT16_ELEMENT_COUNT:
            name, converted = weights.name, numpy_helper.to_array(weights).astype(np.float16)
            weights.CopyFrom(numpy_helper.from_array(converted, f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [weights.name], [name], to=onnx.TensorProto.FLOAT))


def to_onnx(
    network: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    dynamic_axes: dict[str, list[int]],
    output_names: list[str],
) -> onnx.ModelProto:
    """Export a network.

    Args:
        network: The network, in evaluation mode on the CPU.
        inputs: Example inputs by name, in the order of the arguments of `forward`.
        dynamic_axes: The axes of each input whose size may vary.
        output_names: Names of the outputs.

    Returns:
        The model, with float16 weights and without file paths.
    """
    shapes = torch.export.ShapesCollection()
    for name, tensor in inputs.items():
        shapes[tensor] = dict.fromkeys(dynamic_axes.get(name, []), torch.export.Dim.DYNAMIC)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=output_names,
            dynamic_shapes=shapes.dynamic_shapes(network, tuple(inputs.values())),
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]  # stack traces, which contain the exporting machine's paths
    del graph.value_info[:]
    _convert_weights_to_float16(graph)
    return model
