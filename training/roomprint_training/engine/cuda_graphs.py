"""Replays training steps as CUDA graphs, because launching a small network's kernels dominates its time."""

from collections import Counter
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

Batch = TypeVar("Batch")
WARM_UP_STEP_COUNT = 3  # eager steps per shape, which allocate the optimizer state and select kernels


class GraphedStep(Generic[Batch]):
    """Captures `run_step` once per combination of input shapes and mode, and replays it afterwards."""

    def __init__(self, run_step: Callable[[Batch], None], get_mode: Callable[[], Hashable]) -> None:
        """Wrap `run_step`. Its kernels may depend only on the batch's shapes and on `get_mode()`."""
        self._run_step, self._get_mode = run_step, get_mode
        self._call_counts: Counter[Hashable] = Counter()
        self._graphs: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self._memory_pool = torch.cuda.graph_pool_handle()
        self._stream = torch.cuda.Stream()

    def __call__(self, batch: Batch) -> None:
        """Run one step on `batch`, which is a possibly nested tuple of CUDA tensors."""
        tensors, structure = pytree.tree_flatten(batch)
        key = self._get_mode(), *(tensor.shape for tensor in tensors)
        self._call_counts[key] += 1
        if self._call_counts[key] <= WARM_UP_STEP_COUNT:
            self._stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(self._stream):
                self._run_step(batch)
            torch.cuda.current_stream().wait_stream(self._stream)
            return
        if key not in self._graphs:
            self._graphs[key] = graph, buffers = (
                torch.cuda.CUDAGraph(),
                [tensor.clone() for tensor in tensors],
            )
            with torch.cuda.graph(graph, self._memory_pool, self._stream):
                self._run_step(pytree.tree_unflatten(buffers, structure))
        graph, buffers = self._graphs[key]
        for buffer, tensor in zip(buffers, tensors, strict=True):
            buffer.copy_(tensor)
        graph.replay()
