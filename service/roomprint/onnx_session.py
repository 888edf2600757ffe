"""Loads ONNX models."""

from importlib import resources
from pathlib import Path

import onnxruntime

from roomprint.errors import ModelError


def get_bundled_model_path(name: str) -> Path:
    """Return the path of the file `name` in the installed `models` directory."""
    return Path(str(resources.files("roomprint_models") / name))


def open_session(path: Path, keeps_memory: bool = True) -> onnxruntime.InferenceSession:
    """Load a model for single-threaded inference on the CPU.

    Args:
        path: The ONNX file.
        keeps_memory: Whether to keep a memory arena between runs. That is faster, but the arena
            stays as large as the largest run needed.

    Returns:
        A session that several threads may run concurrently.

    Raises:
        ModelError: If ONNX Runtime cannot load `path`.
    """
    options = onnxruntime.SessionOptions()
    # The default is one thread per host core. The service runs requests in parallel instead.
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.enable_cpu_mem_arena = keeps_memory
    options.enable_mem_pattern = False  # would cache an allocation plan for every input length
    try:
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    except Exception as error:  # ONNX Runtime's exceptions have no more specific base class
        raise ModelError(f"{path} is not an ONNX model that can be loaded: {error}") from error
