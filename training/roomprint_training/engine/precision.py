"""Selects the training device and the floating-point precision."""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn


def select_device() -> torch.device:
    """Return the GPU if there is one, and otherwise the CPU."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


@cache
def select_compute_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively. Emulated, it is far slower than float32."""
    if device.type == "cuda":
        is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return torch.bfloat16 if is_native else torch.float32


def run_with_autocast(network: nn.Module, *inputs: Tensor) -> Any:
    """Return `network(*inputs)`, computed in the dtype of `select_compute_dtype`."""
    device = inputs[0].device
    dtype = select_compute_dtype(device)
    # CUDA graph capture does not support autocast's weight cache.
    with torch.autocast(device.type, torch.bfloat16, enabled=dtype is torch.bfloat16, cache_enabled=False):
        return network(*(tensor.to(dtype) for tensor in inputs))
