"""Decodes the default audio stream of a container with FFmpeg."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import av

from roomprint.array_types import Floats
from roomprint.audio.formats import FORMATS, NO_SAMPLES_MESSAGE, validate_format, validate_samples
from roomprint.audio.resampling import resample_frames
from roomprint.cancellation import check_cancelled
from roomprint.errors import InputError

MAX_DAMAGED_PACKET_FRACTION = 0.01  # trailing tags and a truncated last frame also fail to decode
MAX_PACKET_DURATION_S = 1.0  # a longer packet duration is a gap in the timestamps

_CONTAINER_OPTIONS = {
    # Playlists and scripts reference other files and hosts. Only self-contained formats are
    # opened, and no protocol is allowed.
    "format_whitelist": "wav,w64,aiff,caf,au,flac,wv,ape,tta,mp3,aac,loas,ac3,eac3,amr,"
    "ogg,mov,matroska,asf,avi,flv,mpeg,mpegts,mxf,dv",
    "protocol_whitelist": "none",
}
# By default FFmpeg probes a WAV for embedded bitstreams, at ten times the cost of decoding it.
_WAV_OPTIONS = {"max_probe_packets": "1"}


def _select_stream(container: av.container.InputContainer) -> av.AudioStream:
    """Select the stream that a player would, among those that have a decoder."""
    streams = [stream for stream in container.streams.audio if stream.cctx]
    if not streams:
        raise InputError(f"The file has no audio stream that can be decoded. Use {FORMATS}.")
    best = container.streams.best("audio")
    return next((stream for stream in streams if best and stream.index == best.index), streams[0])


class FfmpegDecoder:
    """Decoder whose format is that of the first decoded frame, because headers can be wrong or absent."""

    def __init__(self, file: BinaryIO, *, is_wav: bool = False, ignore_length: bool = False) -> None:
        """Open `file` and decode its first frame.

        Args:
            file: Seekable binary file.
            is_wav: Whether the file is known to be a WAV.
            ignore_length: Whether to decode a WAV past its declared data size.

        Raises:
            InputError: If the file is not supported audio.
        """
        self._file = file
        self._options = _CONTAINER_OPTIONS | (_WAV_OPTIONS if is_wav else {})
        if ignore_length:
            self._options["ignore_length"] = "1"
        self.expected_duration_s: float | None = None
        frames = self._decode_frames()
        first_frame = next(frames)
        self.sample_rate_hz, self.channel_count = first_frame.sample_rate, first_frame.layout.nb_channels
        self._unread_frames: Iterator[av.AudioFrame] | None = itertools.chain([first_frame], frames)

    def iter_blocks(self, sample_rate_hz: int) -> Iterator[Floats]:
        """Decode the stream from its start.

        Args:
            sample_rate_hz: Output sample rate.

        Yields:
            (channels, samples) float32 blocks.

        Raises:
            InputError: If the stream is damaged.
        """
        frames, self._unread_frames = self._unread_frames or self._decode_frames(), None
        try:
            yield from map(validate_samples, resample_frames(frames, sample_rate_hz))
        except av.FFmpegError as error:
            raise InputError(f"The audio cannot be converted ({error.strerror}). Export it again.") from error

    def exceeds_duration(self, duration_s: float) -> bool:
        """Add up the packets' durations, which is exact enough and much faster than decoding them.

        Args:
            duration_s: Duration at which to stop reading.

        Returns:
            Whether the packets last longer than `duration_s`.
        """
        self._unread_frames, total_s = None, 0.0
        with self._open_container() as container:
            stream = _select_stream(container)
            tick_s = float(stream.time_base or 0)
            for packet in container.demux(stream):
                check_cancelled()
                total_s += min((packet.duration or 0) * tick_s, MAX_PACKET_DURATION_S)
                if total_s > duration_s:
                    return True
        return False

    @contextmanager
    def _open_container(self) -> Iterator[av.container.InputContainer]:
        self._file.seek(0)
        try:
            container = av.open(self._file, "r", container_options=self._options)
        except (av.FFmpegError, OSError) as error:
            raise InputError(
                f"The file is not audio that can be read, or was cut off before its index. Use {FORMATS}."
            ) from error
        with container:
            try:
                yield container
            except av.FFmpegError as error:
                raise InputError(f"The file is damaged ({error.strerror}). Export it again.") from error

    def _decode_frames(self) -> Iterator[av.AudioFrame]:
        frame_count = packet_count = damaged_count = 0
        with self._open_container() as container:
            if container.duration and container.duration > 0 and "ignore_length" not in self._options:
                self.expected_duration_s = container.duration / av.time_base
            for packet in container.demux(_select_stream(container)):
                packet_count += 1
                try:
                    frames = packet.decode()
                except av.InvalidDataError:
                    damaged_count += 1
                    continue
                for frame in frames:
                    assert isinstance(frame, av.AudioFrame)
                    validate_format(frame.sample_rate, frame.layout.nb_channels)
                    frame_count += 1
                    frame.pts = None
                    yield frame
        if damaged_count > 2 + MAX_DAMAGED_PACKET_FRACTION * packet_count:
            raise InputError(
                f"The file is damaged: {damaged_count} of its {packet_count} packets cannot be decoded. "
                "Export it again."
            )
        if not frame_count:
            raise InputError(NO_SAMPLES_MESSAGE)
