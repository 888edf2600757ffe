"""Who speaks when: a generous guide before the separation, and the turns after it."""

from bisect import bisect_left
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from roomprint.array_types import Floats
from roomprint.separation.intervals import Flags, dilate_flags, find_runs, sum_neighbors
from roomprint.separation.localization import SpatialPeak
from roomprint.separation.scanning import Appearance

# Durations are in time blocks of 32 ms.
GUIDE_RADIUS_BLOCKS = 28  # a talker may be hidden by another for this long beside their last clear sign
CROSSFADE_BLOCKS = 5  # half of the longest STFT frame, and one more
MAX_SPAN_BLOCKS = 256
CONTEXT_BLOCKS = 40  # beside a change of turn: there each talker is alone, which shows their covariance
MARGIN_BLOCKS = 8  # one STFT frame
NEARBY_APPEARANCE_COUNT = 14  # two chunks' worth, at most
MIN_SPAN_FRACTION = 0.35  # if more of a short recording is shared, all talkers are active throughout

NOISE_QUANTILE, NOISE_FACTOR = 0.05, 1.5
MIN_FLOOR_RATIO = 0.03  # of the mean power: bands with less noise than this count equally
MIN_TURN_LEVEL = 0.002  # of a talker's typical power
MIN_TURN_SHARE = 0.12  # of the power of all talkers
MAX_PAUSE_BLOCKS, MAX_INTERRUPTED_PAUSE_BLOCKS = 56, 20  # longer pauses end a turn
MIN_TURN_SNR = 2.3
MIN_TURN_BLOCKS = 7
TURN_LEAD_BLOCKS = 1  # added before a turn, for weak consonants. Reverberation extends its end


class Span(NamedTuple):
    """A range of time blocks that is separated in one step, with the range that it is fitted on."""

    start: int
    end: int
    context_start: int
    context_end: int
    talker_indices: list[int]


def build_guide(talkers: list[list[Appearance]], block_count: int) -> Flags:
    """Mark where each talker may be speaking.

    Args:
        talkers: Each talker's appearances.
        block_count: The recording's length in time blocks.

    Returns:
        Shape (talkers, time blocks). Every time block has at least one talker, who gets its noise.
    """
    is_active = np.zeros((len(talkers), block_count), bool)
    for row, appearances in zip(is_active, talkers, strict=True):
        for appearance in appearances:
            row[appearance.first_block :][: len(appearance.is_active)] |= appearance.is_active
    blocks = np.flatnonzero(is_active.any(axis=0))
    if not blocks.size:
        return ~is_active
    nearest = blocks[np.searchsorted((blocks[:-1] + blocks[1:]) / 2, np.arange(block_count))]
    guide = dilate_flags(is_active, GUIDE_RADIUS_BLOCKS) | dilate_flags(is_active[:, nearest], 1)
    if block_count <= MAX_SPAN_BLOCKS and (guide.sum(axis=0) > 1).mean() > MIN_SPAN_FRACTION:
        guide[:] = True
    return guide


def plan_spans(guide: Flags) -> list[Span]:
    """Cut a recording into spans of one talker, which are copied, and of several, which are separated.

    Args:
        guide: The result of `build_guide`.

    Returns:
        Consecutive spans that cover the recording. Their contexts' starts never decrease.
    """
    block_count, spans = guide.shape[1], []
    is_shared = dilate_flags(guide.sum(axis=0) > 1, CROSSFADE_BLOCKS)
    for run_start, run_end in sorted(find_runs(is_shared) + find_runs(~is_shared)):
        edges = np.linspace(run_start, run_end, -(-(run_end - run_start) // MAX_SPAN_BLOCKS) + 1).astype(int)
        for start, end in pairwise(edges.tolist()):
            before, after = (
                CONTEXT_BLOCKS if edge in (run_start, run_end) else MARGIN_BLOCKS for edge in (start, end)
            )
            first, last = max(start - before, 0), min(end + after, block_count)
            is_present = guide[:, start:end].any(axis=1)
            # The context stops where a talker appears whom the span's model lacks.
            foreign = first + np.flatnonzero(guide[~is_present, first:last].any(axis=0))
            first = min(
                int(foreign[foreign < start].max(initial=first - 1)) + 1, max(start - MARGIN_BLOCKS, 0)
            )
            last = max(int(foreign[foreign >= end].min(initial=last)), min(end + MARGIN_BLOCKS, block_count))
            spans.append(Span(start, end, first, last, np.flatnonzero(is_present).tolist()))
    return spans


def select_local_peak(appearances: list[Appearance], span: Span) -> SpatialPeak:
    """Return the position in which a talker dominates most during `span`, or else the nearest in time."""

    def rank_appearance(appearance: Appearance) -> tuple[float, float]:
        start, end = (
            max(edge - appearance.first_block, 0) for edge in (span.context_start, span.context_end)
        )
        distance = abs(appearance.first_block + len(appearance.is_active) / 2 - span.start)
        return float(appearance.position.dominance[start:end].sum()), -distance

    index = bisect_left(appearances, span.start, key=lambda appearance: appearance.first_block)
    nearby = appearances[max(index - NEARBY_APPEARANCE_COUNT, 0) : index + NEARBY_APPEARANCE_COUNT]
    return max(nearby, key=rank_appearance).position.peak


def measure_band_powers(images: Floats, block_length: int) -> Floats:
    """Return the (2, talkers, time blocks) powers of (talkers, 2, samples) images and their differences."""
    starts = np.arange(0, images.shape[2], block_length)
    bands = images, np.diff(images, prepend=images[..., :1])  # low and high frequencies dominate them
    return np.array([np.add.reduceat(band * band, starts, axis=2).sum(axis=1) for band in bands])


def _remove_noise(powers: Floats) -> Floats:
    """Subtract the noise floor, which any image can hold, and weight the band by its inverse."""
    total = powers.sum(axis=0)
    chunks = np.array_split(total, -(-len(total) // MAX_SPAN_BLOCKS))
    floor = np.concatenate([np.full(len(chunk), np.quantile(chunk, NOISE_QUANTILE)) for chunk in chunks])
    return np.maximum(powers - NOISE_FACTOR * floor, 0) / (
        floor.mean() + MIN_FLOOR_RATIO * total.mean() + 1e-300
    )


def find_turns(band_powers: Floats, snr: Floats) -> list[list[tuple[int, int]]]:
    """Find each talker's turns in the separated audio. Turns of different talkers may overlap.

    Args:
        band_powers: The result of `measure_band_powers` for the whole recording.
        snr: The recording's power relative to the noise floor, shape (time blocks,).

    Returns:
        For each talker, the first and the exclusive last time block of each turn.
    """
    powers = sum(map(_remove_noise, sum_neighbors(band_powers, 1)), np.zeros(band_powers.shape[1:]))
    typical = np.exp((powers * np.log(powers + 1e-300)).sum(axis=1) / (powers.sum(axis=1) + 1e-300))
    is_speaking = (powers > MIN_TURN_LEVEL * typical[:, None]) & (
        powers > MIN_TURN_SHARE * powers.sum(axis=0)
    )
    is_speaking &= snr > MIN_TURN_SNR
    turns = []
    for index, row in enumerate(is_speaking):
        others, bridged = np.delete(is_speaking, index, axis=0).any(axis=0), row.copy()
        for (_, start), (end, _) in pairwise(find_runs(row)):
            is_interrupted = others[start:end].mean() > 0.5
            bridged[start:end] = end - start <= (
                MAX_INTERRUPTED_PAUSE_BLOCKS if is_interrupted else MAX_PAUSE_BLOCKS
            )
        runs = (run for run in find_runs(bridged) if row[slice(*run)].sum() >= MIN_TURN_BLOCKS)
        turns.append([(max(start - TURN_LEAD_BLOCKS, 0), end) for start, end in runs])
    return turns
