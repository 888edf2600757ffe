"""The first pass over a recording: the positions and voices in each chunk."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from roomprint.acoustics.bands import SOUND_SPEED_M_S
from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioSource
from roomprint.cancellation import check_cancelled
from roomprint.errors import InputError
from roomprint.separation import speaker_embedding
from roomprint.separation.channels import ChannelStatistics
from roomprint.separation.diagnostics import HistogramAccumulator
from roomprint.separation.intervals import Flags, dilate_flags, sum_neighbors
from roomprint.separation.localization import extract_points, get_time_block_length
from roomprint.separation.source_counting import Position, find_positions
from roomprint.separation.streaming import iter_chunks
from roomprint.separation.validation import (
    MAX_SPACING_M,
    MIN_DURATION_S,
    SeparationOptions,
    validate_channels,
    validate_mono_request,
    validate_signal,
)

CHUNK_BLOCK_COUNT = 256  # 8 s: few enough turns that each has its own histogram peak
DELAY_MARGIN = 1.1
MIN_ACTIVE_DOMINANCE = 0.08  # relative to a position's typical peak dominance
SPEECH_SNR = 3  # the power ratio to the noise floor above which a time block may hold speech
SOLO_RADIUS_BLOCKS = 8
COACTIVITY_RADIUS_BLOCKS = 16
MAX_TURN_COACTIVITY = 0.3  # about 0.07 for talkers who take turns, and 0.5 for simultaneous ones
MIN_SOLO_FRAME_COUNT = 50


class Appearance(NamedTuple):
    """A position with its time and its voice.

    Attributes:
        position: The position.
        first_block: The index in the recording of its chunk's first time block.
        is_active: Where it clearly dominates, shape (time blocks of the chunk,).
        coactivity: How much it overlaps in time with each position of the chunk, from 0 to 1.
        embedding: The speaker embedding of the speech during which it is alone, or zeros.
        solo_s: The duration of that speech.
    """

    position: Position
    first_block: int
    is_active: Flags
    coactivity: Floats
    embedding: Floats
    solo_s: float


@dataclass(frozen=True)
class ScannedRecording:
    """The result of the first pass.

    Attributes:
        audio: The recording.
        channel_indices: The two channels in use, counted from 0. They are equal for a mono file.
        sample_count: The decoded length.
        appearances: One list for each chunk.
        snr: Each time block's power relative to the noise floor.
        is_anechoic: Whether most chunks are.
        is_mono: Whether the two channels carry only one signal.
        has_omitted_speech: Whether other channels have speech that the two lack.
        histogram: The whole recording's histogram, if diagnostics were requested.
    """

    audio: AudioSource
    channel_indices: tuple[int, int]
    sample_count: int
    appearances: list[list[Appearance]]
    snr: Floats
    is_anechoic: bool
    is_mono: bool
    has_omitted_speech: bool
    histogram: HistogramAccumulator | None

    def iter_blocks(self) -> Iterator[Floats]:
        """Return the two channels in use, as blocks of shape (2, samples)."""
        return _iter_channel_blocks(self.audio, self.channel_indices)


def _iter_channel_blocks(audio: AudioSource, channel_indices: tuple[int, int]) -> Iterator[Floats]:
    return (np.ascontiguousarray(block[list(channel_indices)]) for block in audio.iter_blocks())


def _select_channels(audio: AudioSource, options: SeparationOptions) -> tuple[tuple[int, int], bool]:
    """Return the channel indices to use, and whether that choice omits speech."""
    validate_channels(audio.channel_count, options)
    if options.channels:
        return (options.channels[0] - 1, options.channels[1] - 1), False
    if audio.channel_count <= 2:
        return (0, audio.channel_count - 1), False
    statistics = ChannelStatistics(get_time_block_length(audio.sample_rate_hz))
    for chunk, _ in iter_chunks(audio.iter_blocks(), CHUNK_BLOCK_COUNT // 8 * statistics.block_length):
        statistics.add_chunk(chunk)
    validate_signal(statistics, audio.sample_rate_hz)
    pair = statistics.select_pair()
    return pair, statistics.has_omitted_speech(pair)


def _measure_coactivity(dominance: Floats) -> Floats:
    """Return the overlap of each pair's distributions of dominance over time, from 0 to 1."""
    densities = sum_neighbors(dominance, COACTIVITY_RADIUS_BLOCKS)
    densities /= densities.sum(axis=1, keepdims=True) + 1e-30
    return np.minimum(densities[:, None], densities).sum(axis=2) * (1 - np.eye(len(dominance)))


def _detect_activity(positions: list[Position], coactivity: Floats) -> Flags:
    """Return where each position is evidently active, shape (positions, time blocks)."""
    smoothed = sum_neighbors(np.array([position.dominance for position in positions]), 1)
    typical_peaks = np.sqrt((smoothed**4).sum(axis=1) / ((smoothed**2).sum(axis=1) + 1e-30))
    # In simultaneous speech a talker can be hidden for seconds, so their absence proves nothing.
    is_reliable = np.array([position.is_reliable for position in positions])
    is_simultaneous = (coactivity * is_reliable).max(axis=1) > MAX_TURN_COACTIVITY
    return (smoothed > MIN_ACTIVE_DOMINANCE * typical_peaks[:, None]) | is_simultaneous[:, None]


def _embed_solo_speech(
    chunk: Floats, sample_rate_hz: int, positions: list[Position], is_active: Flags, snr: Floats
) -> dict[int, tuple[Floats, float]]:
    """Map the index of each position that is alone for long enough to its embedding and that duration."""
    is_near = dilate_flags(is_active, SOLO_RADIUS_BLOCKS) & np.array(
        [[item.is_reliable] for item in positions]
    )
    is_solo = is_near & (is_near.sum(axis=0) == 1) & dilate_flags(snr > SPEECH_SNR, 1)
    blocks_per_frame = speaker_embedding.HOP_S * sample_rate_hz / get_time_block_length(sample_rate_hz)
    mel_powers: dict[int, Floats] = {}
    solo_frames: dict[int, Floats] = {}
    for index in np.flatnonzero(is_solo.sum(axis=1) > MIN_SOLO_FRAME_COUNT * blocks_per_frame):
        channel = positions[index].peak.select_reference_channel()
        if channel not in mel_powers:
            mel_powers[channel] = speaker_embedding.compute_mel_power(chunk[channel], sample_rate_hz)
        blocks = (np.arange(len(mel_powers[channel])) * blocks_per_frame).astype(int)
        solo_frames[int(index)] = mel_powers[channel][is_solo[index].take(blocks, mode="clip")]
    if not solo_frames:
        return {}
    embeddings = speaker_embedding.compute_embeddings(list(solo_frames.values()))
    return {
        index: (embedding, len(frames) * speaker_embedding.HOP_S)
        for (index, frames), embedding in zip(solo_frames.items(), embeddings, strict=True)
    }


def scan_recording(audio: AudioSource, options: SeparationOptions) -> ScannedRecording:
    """Read a recording, validate it, and find the positions and voices in each chunk.

    Args:
        audio: The recording.
        options: The request's parameters.

    Returns:
        A summary whose size is about 1% of the audio's.

    Raises:
        InputError: If the recording cannot be separated.
    """
    channel_indices, has_omitted_speech = _select_channels(audio, options)
    sample_rate_hz, min_count = audio.sample_rate_hz, options.sources or 1
    max_delay_s = DELAY_MARGIN * (options.mic_spacing_m or MAX_SPACING_M) / SOUND_SPEED_M_S
    statistics = ChannelStatistics(get_time_block_length(sample_rate_hz))
    chunk_length = CHUNK_BLOCK_COUNT * statistics.block_length
    histogram = HistogramAccumulator(max_delay_s) if options.diagnostics else None
    no_voice = np.zeros(speaker_embedding.EMBEDDING_SIZE, np.float32), 0.0
    appearances, snrs, anechoic_gain, total_gain = [], [], 0.0, 0.0
    chunks = iter_chunks(_iter_channel_blocks(audio, channel_indices), chunk_length)
    first_chunks = list(islice(chunks, 2))
    is_only_chunk = len(first_chunks) == 1
    for chunk, _ in chain(first_chunks, chunks):
        check_cancelled()
        first_block = statistics.sample_count // statistics.block_length
        statistics.add_chunk(chunk)
        if chunk.shape[1] < MIN_DURATION_S * sample_rate_hz:
            break
        points, snr = extract_points(chunk, sample_rate_hz)
        snrs.append(snr)
        if not points.weight.size:
            continue
        positions, is_anechoic = find_positions(
            chunk, sample_rate_hz, points, snr, max_delay_s, min_count, is_only_chunk
        )
        anechoic_gain += is_anechoic * positions[0].gain
        total_gain += positions[0].gain
        if histogram:
            histogram.add_points(points, positions[0].peak.is_inverted)
        reliable_count = sum(position.is_reliable for position in positions)
        # Voices only decide which positions to merge. A recording of one chunk may need no merging.
        may_merge = statistics.sample_count >= chunk_length or reliable_count > min_count
        coactivity = _measure_coactivity(np.array([position.dominance for position in positions]))
        is_active = _detect_activity(positions, coactivity)
        voices = _embed_solo_speech(chunk, sample_rate_hz, positions, is_active, snr) if may_merge else {}
        appearances.append(
            [
                Appearance(
                    position, first_block, is_active[index], coactivity[index], *voices.get(index, no_voice)
                )
                for index, position in enumerate(positions)
            ]
        )
    validate_signal(statistics, sample_rate_hz)
    if mono_cause := statistics.find_mono_cause(0, 1):
        validate_mono_request(mono_cause, options)
    if not appearances:
        raise InputError("No speech was found to locate. Use a recording of people talking.")
    return ScannedRecording(
        audio=audio,
        channel_indices=channel_indices,
        sample_count=statistics.sample_count,
        appearances=appearances,
        snr=np.concatenate(snrs),
        is_anechoic=anechoic_gain > total_gain / 2,
        is_mono=mono_cause is not None,
        has_omitted_speech=has_omitted_speech,
        histogram=histogram,
    )
