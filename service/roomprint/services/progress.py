"""Reports how much of a recording has been decoded, through a callback that the caller installs."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias, cast

if TYPE_CHECKING:
    from roomprint.array_types import Floats
    from roomprint.audio.decoding import AudioSource

# Called with a label and the expected duration in seconds at the start of each pass over a recording.
# The context manager spans the pass. It yields a function that takes each block's duration in seconds.
ProgressCallback: TypeAlias = Callable[[str, float | None], AbstractContextManager[Callable[[float], None]]]

progress_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


class _TrackedAudioSource:
    """Proxy of an `AudioSource` that reports each block that it yields."""

    def __init__(self, source: "AudioSource", label: str, callback: ProgressCallback) -> None:
        self._source, self._label, self._callback, self._pass_count = source, label, callback, 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._source, name)

    def iter_blocks(self, sample_rate_hz: int | None = None) -> Iterator["Floats"]:
        self._pass_count += 1
        label = self._label if self._pass_count == 1 else f"{self._label}, pass {self._pass_count}"
        with self._callback(label, self._source.expected_duration_s) as advance:
            for block in self._source.iter_blocks(sample_rate_hz):
                yield block
                advance(block.shape[1] / (sample_rate_hz or self._source.sample_rate_hz))


def track_progress(source: "AudioSource", label: str) -> "AudioSource":
    """Report the passes over `source` to the installed `progress_callback`.

    Args:
        source: The audio to track.
        label: The name to display, such as the file name.

    Returns:
        A proxy of `source`, or `source` itself if no callback is installed.
    """
    callback = progress_callback.get()
    return cast("AudioSource", _TrackedAudioSource(source, label, callback)) if callback else source
