"""Converts Resemblyzer's pretrained voice encoder to the ONNX file that the service loads."""

import pickle
from pathlib import Path

import numpy as np
import torch
from onnx import NodeProto, TensorProto, helper, numpy_helper
from torch import Tensor, nn

from roomprint.errors import InputError
from roomprint.separation import speaker_embedding
from roomprint_training.separation.export import save_verified_model

LAYER_COUNT, WIDTH = 3, speaker_embedding.EMBEDDING_SIZE
ONNX_GATE_ORDER = [0, 3, 1, 2]  # ONNX stores input, output, forget, cell; torch input, forget, cell, output
OPSET_VERSION, IR_VERSION = 18, 10
MAX_INT8_ERROR = 0.1  # RMS, relative: a cosine similarity of 0.995, where two utterances of a voice have 0.8


class SpeakerEncoder(nn.Module):
    """Maps mel power spectrograms, (frames, windows, bands), to unnormalized embeddings, (windows, 256)."""

    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(speaker_embedding.MEL_BAND_COUNT, WIDTH, LAYER_COUNT)
        self.linear = nn.Linear(WIDTH, WIDTH)

    def forward(self, mel_power: Tensor) -> Tensor:
        """Return the projection of the last layer's final state."""
        return self.linear(self.lstm(mel_power)[0][-1]).relu()


def _build_graph_parts(encoder: SpeakerEncoder) -> tuple[list[NodeProto], list[TensorProto]]:
    """Build the graph by hand, so that the large matrices are stored as int8 with row and column scales."""
    nodes, initializers = [], [numpy_helper.from_array(np.array([1]), "direction_axis")]
    weights = {name: tensor.numpy() for name, tensor in encoder.state_dict().items()}

    def add_constant(name: str, array: np.ndarray) -> str:
        initializers.append(numpy_helper.from_array(array, name))
        return name

    def add_node(operator: str, inputs: list[str], name: str, **attributes: int) -> str:
        nodes.append(helper.make_node(operator, inputs, [name], **attributes))  # type: ignore[arg-type]
        return name

    def add_quantized(name: str, matrix: np.ndarray) -> str:
        column_scale = np.sqrt(np.mean(matrix**2, axis=-2, keepdims=True))
        row_scale = np.abs(matrix / column_scale).max(axis=-1, keepdims=True) / 127
        integers = add_constant(f"{name}.int8", np.rint(matrix / column_scale / row_scale).astype(np.int8))
        floats = add_node("Cast", [integers], f"{name}.float", to=TensorProto.FLOAT)
        scaled = add_node("Mul", [floats, add_constant(f"{name}.row_scale", row_scale)], f"{name}.scaled")
        return add_node("Mul", [scaled, add_constant(f"{name}.column_scale", column_scale)], name)

    def get_gates(name: str) -> np.ndarray:
        return np.concatenate(np.array(np.split(weights[f"lstm.{name}"], 4))[ONNX_GATE_ORDER])[None]

    sequence = speaker_embedding.INPUT_NAME
    for layer in range(LAYER_COUNT):
        # The first input matrix is small, and spans too many orders of magnitude for int8.
        add_input_weights = add_quantized if layer else add_constant
        biases = np.hstack([get_gates(f"bias_ih_l{layer}"), get_gates(f"bias_hh_l{layer}")])
        inputs = [
            sequence,
            add_input_weights(f"input_{layer}", get_gates(f"weight_ih_l{layer}")),
            add_quantized(f"recurrence_{layer}", get_gates(f"weight_hh_l{layer}")),
            add_constant(f"bias_{layer}", biases),
        ]
        states = add_node("LSTM", inputs, f"states_{layer}", hidden_size=WIDTH)
        sequence = add_node("Squeeze", [states, "direction_axis"], f"sequence_{layer}")
    final_state = add_node("Gather", [sequence, add_constant("last_index", np.array(-1))], "final_state")
    projection = [
        add_quantized("linear", weights["linear.weight"]),
        add_constant("bias", weights["linear.bias"]),
    ]
    add_node("Relu", [add_node("Gemm", [final_state, *projection], "projected", transB=1)], "embedding")
    return nodes, initializers


def convert_speaker_encoder(weights_path: Path, audio: np.ndarray, path: Path) -> None:
    """Convert the encoder.

    Args:
        weights_path: `pretrained.pt` from the Resemblyzer package.
        audio: At least two seconds of speech at 16 kHz, shape (samples,), for the parity check.
        path: The ONNX file.

    Raises:
        InputError: If `weights_path` does not hold the encoder's weights.
    """
    encoder = SpeakerEncoder().eval()
    try:
        state = torch.load(weights_path, "cpu", weights_only=True)["model_state"]
        encoder.load_state_dict({name: state[name] for name in encoder.state_dict()})
    except (LookupError, RuntimeError, pickle.UnpicklingError) as error:
        raise InputError(f"{weights_path} is not Resemblyzer's pretrained.pt: {error}") from error
    nodes, initializers = _build_graph_parts(encoder)
    input_shape: list[str | int] = ["frames", "windows", speaker_embedding.MEL_BAND_COUNT]
    graph = helper.make_graph(
        nodes,
        "speaker_encoder",
        [helper.make_tensor_value_info(speaker_embedding.INPUT_NAME, TensorProto.FLOAT, input_shape)],
        [helper.make_tensor_value_info("embedding", TensorProto.FLOAT, ["windows", WIDTH])],
        initializers,
    )
    opsets = [helper.make_opsetid("", OPSET_VERSION)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
    mel_power = speaker_embedding.compute_mel_power(audio, 16_000)
    features = torch.from_numpy(speaker_embedding.split_windows(mel_power)).swapaxes(0, 1).contiguous()
    with torch.no_grad():
        save_verified_model(
            model, speaker_embedding.FEATURE_VERSION, features, encoder(features), MAX_INT8_ERROR, path
        )
