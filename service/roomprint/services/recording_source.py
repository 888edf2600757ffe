"""Decodes a recording once for all its analyses, and identifies it while doing so."""

import hashlib
from collections.abc import Iterator

import numpy as np

from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioSource
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.fingerprint import Fingerprinter

MAX_CACHED_VALUE_COUNT = 2 * 130 * SAMPLE_RATE_HZ  # stereo, for longer than the search for impulses reads
ID_LENGTH = 32


class RecordingSource:
    """An `AudioSource` whose passes at `SAMPLE_RATE_HZ` share one decoder and a cache of the first blocks."""

    def __init__(self, source: AudioSource) -> None:
        self._source = source
        self.sample_rate_hz, self.channel_count = source.sample_rate_hz, source.channel_count
        self.expected_duration_s = source.expected_duration_s
        self._restart_decoder()

    def iter_blocks(self, sample_rate_hz: int | None = None) -> Iterator[Floats]:
        """Read the audio from its start.

        Args:
            sample_rate_hz: Output sample rate. The default is the source's.

        Yields:
            Blocks of shape (channels, samples), which must not be modified.
        """
        if (sample_rate_hz or self.sample_rate_hz) != SAMPLE_RATE_HZ:
            yield from self._source.iter_blocks(sample_rate_hz)
            return
        if self._value_count > MAX_CACHED_VALUE_COUNT:
            self._restart_decoder()
        yield from self._cache
        while (block := self._decode_block()) is not None:
            yield block

    def exceeds_duration(self, duration_s: float) -> bool:
        """Decode just enough to compare the duration with a limit. Headers can be wrong.

        Args:
            duration_s: The limit.

        Returns:
            Whether the decoded audio is longer.
        """
        while self._value_count <= duration_s * SAMPLE_RATE_HZ * self.channel_count:
            if self._decode_block() is None:
                return False
        return True

    def compute_identity(self) -> tuple[str, bytes]:
        """Decode the rest of the audio and identify it.

        Returns:
            The hash of the samples, and their fingerprint.
        """
        while self._decode_block() is not None:
            pass
        return self._digest.hexdigest()[:ID_LENGTH], self._fingerprinter.compute_fingerprint()

    def _restart_decoder(self) -> None:
        self._decoder = iter(self._source.iter_blocks(SAMPLE_RATE_HZ))
        self._digest, self._fingerprinter = hashlib.sha256(), Fingerprinter()
        self._cache: list[Floats] = []
        self._value_count = 0

    def _decode_block(self) -> Floats | None:
        if (block := next(self._decoder, None)) is None:
            return None
        self._digest.update(np.ascontiguousarray(block.T).data)
        self._fingerprinter.add_block(block)
        self._value_count += block.size
        if self._value_count <= MAX_CACHED_VALUE_COUNT:
            self._cache.append(block)
        else:
            self._cache.clear()
        return block
