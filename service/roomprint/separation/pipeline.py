"""The stages from a recording of any length to one track per talker, in bounded memory.

`plan_separation` reads the recording and decides who the talkers are and when each may speak.
`SeparationRun.iter_images` reads it again and separates it, `iter_speech` optionally cleans the images,
and `SeparationRun.build_report` describes the result.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from roomprint.acoustics.bands import SOUND_SPEED_M_S
from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioSource
from roomprint.cancellation import check_cancelled
from roomprint.notices import Notice
from roomprint.separation import separators
from roomprint.separation.clustering import TalkerAssignment, assign_talkers
from roomprint.separation.diagnostics import MaskAccumulator
from roomprint.separation.diarization import (
    CONTEXT_BLOCKS,
    Span,
    build_guide,
    find_turns,
    measure_band_powers,
    plan_spans,
    select_local_peak,
)
from roomprint.separation.enhancement import enhance_speech
from roomprint.separation.frames import HOPS_PER_FRAME
from roomprint.separation.intervals import Flags
from roomprint.separation.localization import SpatialPeak, get_time_block_length
from roomprint.separation.method import Method
from roomprint.separation.results import Masks, Peak, Segment, SeparationReport, Source
from roomprint.separation.scanning import Appearance, ScannedRecording, scan_recording
from roomprint.separation.streaming import WindowReader, iter_chunks
from roomprint.separation.validation import SeparationOptions
from roomprint.separation.wiener import apply_wiener_filter

INACTIVE_WEIGHT = 1e-4  # the factor on a talker's prior and power outside the guide
MAX_WARM_DELAY_CHANGE_S = 3e-5  # a talker who has moved further starts from their direct sound again
MAX_AMBIGUITY = 0.33  # of 81 mixtures, all with a gain under 7.5 dB exceeded it, and none over 9 dB
SPEECH_CHUNK_S, SPEECH_MARGIN_S = 10, 0.6
MAX_REPORTED_PEAK_COUNT = 10  # per source

INDISTINCT = Notice(
    "indistinct",
    "Fewer directions stand out than sources were asked for, so some talkers are mixed or split. "
    "Seat them apart as the microphones see them.",
)
REVERBERANT = Notice(
    "reverberant",
    "The talkers are poorly separated, because of echoes, noise or too many simultaneous voices. "
    "Move the microphones closer to them.",
)
REVERBERANT_FOR_DUET = Notice(
    "reverberant", "The recording has echoes or noise, which DUET cannot undo. Use the method `refined`."
)
ONE_DIRECTION = Notice(
    "one_direction",
    "All speech comes from one direction. If several people spoke, they cannot be told apart.",
)


MERGED_TALKERS = Notice(
    "merged_talkers",
    "More talkers were found than there are sources, so some share a track. Omit `sources`, or raise it.",
)
OMITTED_CHANNELS = Notice(
    "omitted_channels",
    "Other channels have speech that the two selected channels lack. Select another pair with `channels`.",
)


@dataclass(frozen=True)
class SeparationPlan:
    """Everything that is known before the recording is filtered.

    Attributes:
        recording: The result of the first pass.
        options: The request's parameters.
        assignment: The talkers, in the order of their delays, each with appearances in time order.
        peaks: Each talker's main position.
        guide: Where each talker may speak, shape (talkers, time blocks).
    """

    recording: ScannedRecording
    options: SeparationOptions
    assignment: TalkerAssignment
    peaks: list[SpatialPeak]
    guide: Flags

    @property
    def config(self) -> separators.SeparatorConfig:
        """The parameters for the recording's sound field."""
        return separators.ANECHOIC_CONFIG if self.recording.is_anechoic else separators.REVERBERANT_CONFIG


def _select_main_peak(appearances: list[Appearance]) -> SpatialPeak:
    """Return the position with the median delay, weighted by gain."""
    positions = sorted((appearance.position for appearance in appearances), key=lambda p: p.peak.delay_s)
    totals = np.cumsum([position.gain for position in positions])
    return positions[np.searchsorted(totals, totals[-1] / 2)].peak


def plan_separation(audio: AudioSource, options: SeparationOptions) -> SeparationPlan:
    """Find the talkers and when each may speak.

    Args:
        audio: The recording.
        options: The request's parameters.

    Returns:
        The plan.

    Raises:
        InputError: If the recording cannot be separated.
    """
    recording = scan_recording(audio, options)
    assignment = assign_talkers(recording, 1 if recording.is_mono else options.sources, options.mic_spacing_m)

    def get_sort_key(appearances: list[Appearance]) -> tuple[float, float]:
        peak = _select_main_peak(appearances)
        return round(peak.delay_s, 5), peak.level_angle

    assignment.talkers.sort(key=get_sort_key)
    for appearances in assignment.talkers:
        appearances.sort(key=lambda appearance: appearance.first_block)
    guide = build_guide(assignment.talkers, len(recording.snr))
    if options.method is Method.DUET:
        guide[:] = True
    return SeparationPlan(
        recording, options, assignment, list(map(_select_main_peak, assignment.talkers)), guide
    )


def _get_attenuation(peak: SpatialPeak) -> float:
    return round(min(math.tan(peak.level_angle / 2), 1000), 4)


def _build_source(peak: SpatialPeak, spacing_m: float | None, segments: list[Segment]) -> Source:
    cosine = np.clip(peak.delay_s * SOUND_SPEED_M_S / spacing_m, -1, 1) if spacing_m else None
    doa_deg = None if cosine is None else round(math.degrees(math.acos(cosine)), 1)
    return Source(_get_attenuation(peak), round(peak.delay_s, 8), doa_deg, segments)


class SeparationRun:
    """The second pass over a recording, and the statistics that it collects for the report."""

    def __init__(self, plan: SeparationPlan) -> None:
        self._plan, self._sample_rate_hz = plan, plan.recording.audio.sample_rate_hz
        self._block_length = get_time_block_length(self._sample_rate_hz)
        self._powers = np.zeros((2, *plan.guide.shape))
        self._ambiguities = np.zeros(plan.guide.shape[1])
        self._masks = MaskAccumulator(len(plan.peaks), plan.guide.shape[1], self._sample_rate_hz)
        self._previous: tuple[Span, list[SpatialPeak], Floats] | None = None

    def iter_images(self) -> Iterator[Floats]:
        """Separate the recording.

        Yields:
            Consecutive blocks of shape (sources, 2, samples).
        """
        reader, length = WindowReader(self._plan.recording.iter_blocks()), self._block_length
        for span in plan_spans(self._plan.guide):
            check_cancelled()
            offset = max(span.start - CONTEXT_BLOCKS, 0)  # no later span's context starts before it
            audio = reader.read_window(offset * length, span.context_end * length)
            audio = audio[:, (span.context_start - offset) * length :]
            inner = slice(
                (span.start - span.context_start) * length, (span.end - span.context_start) * length
            )
            images = np.zeros((len(self._plan.peaks), *audio[:, inner].shape), np.float32)
            is_shared = len(span.talker_indices) > 1 and audio.any()
            images[span.talker_indices] = (self._separate_span(audio, span) if is_shared else audio)[
                ..., inner
            ]
            self._powers[..., span.start : span.end] = measure_band_powers(images, length)
            if self._plan.options.diagnostics:
                self._masks.add_images(images, span.start)
            yield images

    def _separate_span(self, audio: Floats, span: Span) -> Floats:
        plan = self._plan
        peaks = [select_local_peak(plan.assignment.talkers[index], span) for index in span.talker_indices]
        if plan.options.method is Method.DUET:
            return separators.apply_binary_masks(audio, self._sample_rate_hz, peaks)
        spectra = separators.compute_spectra(audio, self._sample_rate_hz, plan.config)
        frequencies_hz = separators.get_frequencies_hz(self._sample_rate_hz, plan.config)
        hop_length = 2 * (len(frequencies_hz) - 1) // HOPS_PER_FRAME
        centers = (np.arange(spectra.shape[2]) + 1 - HOPS_PER_FRAME // 2) * hop_length
        blocks = (span.context_start + centers // self._block_length).clip(0, plan.guide.shape[1] - 1)
        guide = np.where(plan.guide[span.talker_indices][:, None, blocks], 1, INACTIVE_WEIGHT).astype(
            np.float32
        )
        previous = self._get_previous_covariances(span, peaks)
        fit = separators.fit_gaussian_model(spectra, frequencies_hz, peaks, guide, plan.config, previous)
        self._previous = span, peaks, fit.covariances
        powers = separators.correct_powers(fit, guide)
        self._ambiguities[span.start : span.end] = separators.compute_ambiguity(powers)
        image_spectra = apply_wiener_filter(spectra, fit.covariances, powers)
        return separators.synthesize_images(image_spectra, len(powers), audio)

    def _get_previous_covariances(self, span: Span, peaks: list[SpatialPeak]) -> Floats | None:
        """Return the covariances of the adjacent span, if it had the same talkers in the same positions."""
        if self._previous is None:
            return None
        previous_span, previous_peaks, covariances = self._previous
        if (previous_span.end, previous_span.talker_indices) != (span.start, span.talker_indices):
            return None
        changes_s = (abs(new.delay_s - old.delay_s) for new, old in zip(peaks, previous_peaks, strict=True))
        return covariances if max(changes_s) < MAX_WARM_DELAY_CHANGE_S else None

    def _collect_notices(self) -> list[Notice]:
        plan = self._plan
        is_reverberant = not plan.recording.is_anechoic and len(plan.peaks) > 1
        ambiguity = np.average(self._ambiguities, weights=self._powers[0].sum(axis=0) + 1e-300)
        conditions = {
            INDISTINCT: plan.assignment.has_too_few and not plan.recording.is_mono,
            MERGED_TALKERS: plan.assignment.has_too_many and not plan.recording.is_mono,
            REVERBERANT: is_reverberant and ambiguity > MAX_AMBIGUITY,
            REVERBERANT_FOR_DUET: is_reverberant and plan.options.method is Method.DUET,
            ONE_DIRECTION: plan.options.sources is None and len(plan.peaks) == 1,
            OMITTED_CHANNELS: plan.recording.has_omitted_speech,
        }
        return [notice for notice, applies in conditions.items() if applies]

    def build_report(self) -> SeparationReport:
        """Return the sources, their turns and the notices, once `iter_images` is exhausted."""
        plan, recording = self._plan, self._plan.recording

        def convert_to_seconds(block: int) -> float:
            return round(min(block * self._block_length, recording.sample_count) / self._sample_rate_hz, 3)

        sources = [
            _build_source(
                peak, plan.options.mic_spacing_m, [Segment(*map(convert_to_seconds, turn)) for turn in turns]
            )
            for peak, turns in zip(plan.peaks, find_turns(self._powers, recording.snr), strict=True)
        ]
        peaks = [
            Peak(
                number, _get_attenuation(appearance.position.peak), round(appearance.position.peak.delay_s, 8)
            )
            for number, talker in enumerate(plan.assignment.talkers, 1)
            for appearance in sorted(talker, key=lambda item: -item.position.gain)[:MAX_REPORTED_PEAK_COUNT]
        ]
        return SeparationReport(
            sample_rate_hz=self._sample_rate_hz,
            duration_s=convert_to_seconds(len(recording.snr)),
            channels=[index + 1 for index in dict.fromkeys(recording.channel_indices)],
            notices=self._collect_notices(),
            sources=sources,
            diagnostics=recording.histogram.build_diagnostics(peaks) if recording.histogram else None,
        )

    def build_masks(self) -> Masks | None:
        """Return the masks if diagnostics were requested, once `iter_images` is exhausted."""
        return self._masks.build_masks() if self._plan.options.diagnostics else None


def iter_speech(plan: SeparationPlan, image_blocks: Iterable[Floats]) -> Iterator[Floats]:
    """Remove noise and late reverberation from each image.

    Args:
        plan: The result of `plan_separation`.
        image_blocks: The result of `SeparationRun.iter_images`.

    Yields:
        Consecutive blocks of shape (sources + 1, 1, samples). The last track is the residual: all that
        was removed from the images' reference channels.
    """
    sample_rate_hz = plan.recording.audio.sample_rate_hz
    length, margin = round(SPEECH_CHUNK_S * sample_rate_hz), round(SPEECH_MARGIN_S * sample_rate_hz)
    for images, inner in iter_chunks(image_blocks, length, margin):
        tracks = np.zeros((len(images) + 1, 1, images.shape[2]), np.float32)
        for index, (image, peak) in enumerate(zip(images, plan.peaks, strict=True)):
            check_cancelled()
            reference = peak.select_reference_channel()
            if (nonzero := np.flatnonzero(image[reference])).size:
                present = slice(nonzero[0], nonzero[-1] + 1)
                pair = image[[reference, 1 - reference], present]
                pair[1] *= not plan.recording.is_mono
                tracks[index, 0, present] = enhance_speech(pair, sample_rate_hz)
            tracks[-1] += image[reference] - tracks[index]
        yield tracks[..., inner]
