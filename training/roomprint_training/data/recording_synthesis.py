"""Synthesizes recordings from impulse responses: speech, noise and the recording device.

Tensors are (rooms, positions, channels, samples or bins). The device and the noise type are the same
at all positions of a room, as they are when one person records it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, fft
from torch.nn import functional

from roomprint.acoustics.bands import MID_BANDS
from roomprint.array_types import Floats
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint_training.data.augmentation import apply_effects
from roomprint_training.data.corpus import measure_dryness_db
from roomprint_training.data.labels import ENVELOPE, compute_position_labels
from roomprint_training.data.random_sampler import RandomTensorSampler
from roomprint_training.data.rir_buffer import Rooms
from roomprint_training.data.room_simulation import POSITIONS_PER_ROOM, RIR_SAMPLE_COUNT
from roomprint_training.data.sound_events import sample_sound_events
from roomprint_training.data.spectral_shapes import (
    get_frequency_grid,
    interpolate_points,
    sample_device_response,
    sample_equalizer,
)

# Speech before the recording starts. Convolution is circular, so the recording's end precedes it.
PREROLL_SAMPLE_COUNT = 16_384
SPEEDS_IN_32NDS = (27, 28, 29, 30, 31, 32, 32, 33, 34, 35, 36, 37)  # resampling factors, for more voices
LOOP_SAMPLE_COUNT = 2**19  # longer than any excerpt
GAIN_BLOCK_LENGTH = 1024
MIN_SPEECH_SAMPLE_COUNT = 14_000  # that a pause leaves
# The corpus's own reverberation would mask a short decay, which therefore gets only the driest speech.
CORPUS_FRACTION_PER_RT60_S = 1.15


@dataclass(frozen=True)
class SynthesisConfig:
    """Fractions of the augmented rooms.

    Attributes:
        noise_only: Without speech.
        events: With typing, beeps or music.
        events_only: Of those with events, without speech.
        far_end: With a remote room's speech, played by a loudspeaker during the talker's pause.
        overlap: With a second talker.
        mono: Recorded with one channel.
    """

    noise_only: float = 0.04
    events: float = 0.11
    events_only: float = 0.4
    far_end: float = 0.06
    overlap: float = 0.06
    mono: float = 0.28


FRACTIONS = SynthesisConfig()


class Labels(NamedTuple):
    """Ground truth of a batch of recordings.

    Attributes:
        latent_parameters: (rooms, 14).
        classes: (rooms, 2) as 0 or 1: whether there is speech, and whether processing changed its decays.
        position: (rooms, positions, 10) in the layout of `roomprint.estimation.position`.
        envelope: (rooms, positions, ENVELOPE_BLOCK_COUNT) early energy of the impulse response.
        geometry: (rooms, positions, GEOMETRY_LABEL_COUNT).
    """

    latent_parameters: Tensor
    classes: Tensor
    position: Tensor
    envelope: Tensor
    geometry: Tensor


def _normalize_rms(audio: Tensor) -> Tensor:
    norm = torch.linalg.vector_norm(audio, dim=(-2, -1), keepdim=True)
    return audio * ((audio.shape[-2] * audio.shape[-1]) ** 0.5 / (norm + 1e-9))


def _compute_resampled_spectrum(excerpt: Tensor, length: int) -> Tensor:
    spectrum = fft.rfft(excerpt, norm="ortho")
    return functional.pad(spectrum, (0, length // 2 + 1 - spectrum.shape[-1]))


def _sample_excerpt_length(sampler: RandomTensorSampler, length: int) -> int:
    return length * sampler.host_rng.choice(SPEEDS_IN_32NDS) // 32


def _split_loop(loop: Tensor) -> Tensor:
    """Give each position another part of one (rooms, 1, 2, length) loop, which is cheaper than four."""
    length = loop.shape[-1]
    parts = loop[:, 0].tile(2).unfold(-1, length - PREROLL_SAMPLE_COUNT, length // POSITIONS_PER_ROOM)
    return parts[:, :, :POSITIONS_PER_ROOM].transpose(1, 2)


def _sample_pauses(
    sampler: RandomTensorSampler, is_augmented: Tensor, is_forced: Tensor, length: int
) -> Tensor:
    """Return a (rooms, positions, 1, blocks) mask of one long pause in some recordings."""
    sample_count = length - PREROLL_SAMPLE_COUNT
    time = torch.arange(0, length, GAIN_BLOCK_LENGTH, device=sampler.device)
    duration = sampler.sample_uniform(0.1, 0.85, POSITIONS_PER_ROOM) * sample_count
    duration = duration.clamp(max=sample_count - MIN_SPEECH_SAMPLE_COUNT)
    start = PREROLL_SAMPLE_COUNT + sampler.sample_uniform(-0.2, 1.2, POSITIONS_PER_ROOM) * (
        sample_count - duration
    )
    has_pause = (sampler.sample_bool(0.17, POSITIONS_PER_ROOM) | is_forced) & is_augmented
    return (time > start) & (time < start + duration) & has_pause


class RecordingSynthesizer:
    """Holds a corpus on the training device and synthesizes batches from it."""

    def __init__(self, speech: list[Floats], noises: list[Floats], device: torch.device) -> None:
        driest_first = np.concatenate(sorted(speech, key=measure_dryness_db, reverse=True))
        self._speech_sample_count = len(driest_first)
        looped = np.resize(driest_first, len(driest_first) + LOOP_SAMPLE_COUNT)
        self._speech = torch.from_numpy(looped).to(device, torch.float16)
        loops = np.array([np.resize(noise, LOOP_SAMPLE_COUNT) for noise in noises], np.float16)
        self._noises = torch.from_numpy(loops).to(device)

    def synthesize_batch(
        self, rooms: Rooms, is_augmented: Tensor, sample_count: int, sampler: RandomTensorSampler
    ) -> tuple[Tensor, Labels]:
        """Synthesize one recording per position.

        Args:
            rooms: The impulse responses and their labels.
            is_augmented: (rooms, 1, 1, 1) mask. The other rooms are recorded by the paper's protocol.
            sample_count: Length of each recording, a multiple of 1,024.
            sampler: Source of random values.

        Returns:
            (rooms, positions, 2, sample_count) audio and its labels.
        """
        length = sample_count + PREROLL_SAMPLE_COUNT
        # A longer impulse response would wrap around into the direct sound.
        rirs = rooms.rirs[..., : min(length, RIR_SAMPLE_COUNT)]
        device_response = sample_device_response(sampler, is_augmented, length)
        transfer = fft.rfft(rirs, length).mul_(device_response)

        event_index, event_sampler = sampler.sample_subset(FRACTIONS.events)
        far_end_index, far_end_sampler = sampler.sample_subset(FRACTIONS.far_end)
        has_speech, has_forced_pause = (
            ~sampler.sample_bool(FRACTIONS.noise_only),
            torch.zeros_like(is_augmented),
        )
        has_speech[event_index] = ~event_sampler.sample_bool(FRACTIONS.events_only)
        events_fill_pause = event_sampler.sample_bool(0.5) & has_speech[event_index]
        has_forced_pause[event_index] = events_fill_pause
        has_forced_pause.index_fill_(0, far_end_index, True)
        has_speech |= ~is_augmented
        is_pause = _sample_pauses(sampler, is_augmented, has_forced_pause, length)
        recorded_pause = is_pause[..., PREROLL_SAMPLE_COUNT // GAIN_BLOCK_LENGTH :].float()

        rt60_s = rooms.latent_parameters[:, MID_BANDS].mean(1).exp().view(-1, 1, 1, 1)
        dry = self._sample_speech_spectrum(sampler, rt60_s, is_augmented, ~is_pause)
        speech = _normalize_rms(fft.irfft(transfer * dry)[..., PREROLL_SAMPLE_COUNT:])
        noise = self._sample_noise(sampler, rirs, device_response, is_augmented, has_speech)
        audio = speech * (
            has_speech * (1 - recorded_pause.mean(-1, keepdim=True)).sqrt()
        )  # unit active level

        if event_sampler.room_count:
            events = self._sample_events(event_sampler, transfer[event_index], device_response[event_index])
            events = events * is_augmented[event_index]
            gain = torch.where(has_speech[event_index], event_sampler.sample_gain(-35, -5), 1)
            noise[event_index] += events * (gain * ~events_fill_pause)
            pause_gain = recorded_pause[event_index] * event_sampler.sample_gain(-20, 6) * events_fill_pause
            audio[event_index] += events * interpolate_points(pause_gain, sample_count)
        if far_end_sampler.room_count:
            remote = fft.rfft(rirs[far_end_index - 1, :1, :1], length)
            loudspeaker = transfer[far_end_index].roll(1, 1) * remote
            far_end = self._sample_far_end(far_end_sampler, loudspeaker, is_pause[far_end_index])
            level = recorded_pause[far_end_index].mean(-1, keepdim=True).sqrt() * has_speech[far_end_index]
            audio[far_end_index] += far_end * (level * far_end_sampler.sample_gain(-10, 6))
        overlap_index, overlap_sampler = sampler.sample_subset(FRACTIONS.overlap)
        overlap_gain = overlap_sampler.sample_gain(-15, 0) * is_augmented[overlap_index]
        audio[overlap_index] += audio[overlap_index].roll(1, 1) * overlap_gain

        is_processed = apply_effects(audio.add_(noise), sampler, is_augmented)
        is_mono = is_augmented & sampler.sample_bool(FRACTIONS.mono)
        mono = audio[:, :, :1] + audio[:, :, 1:] * sampler.sample_bool(0.15)
        rir_labels = torch.where(is_mono[..., 0], rooms.rir_labels[:, :, 1], rooms.rir_labels[:, :, 0])
        stereo = torch.where(sampler.sample_bool(0.5), audio.flip(2), audio)  # the mirrored room
        return torch.where(is_mono, mono, stereo), Labels(
            latent_parameters=rooms.latent_parameters,
            classes=torch.cat([has_speech, is_processed], 1).flatten(1).float(),
            position=compute_position_labels(rir_labels, speech, noise),
            envelope=rir_labels[..., ENVELOPE],
            geometry=rooms.geometry,
        )

    def _sample_speech_spectrum(
        self, sampler: RandomTensorSampler, rt60_s: Tensor, is_augmented: Tensor, is_active: Tensor
    ) -> Tensor:
        """Return the spectrum of dry speech with a drifting level, muted outside the blocks `is_active`."""
        block_count = is_active.shape[-1]
        length = block_count * GAIN_BLOCK_LENGTH
        excerpt_length = _sample_excerpt_length(sampler, length)
        corpus_fraction = (rt60_s * CORPUS_FRACTION_PER_RT60_S).clamp(0.15, 1)
        start = (
            sampler.sample_uniform(0, 1, POSITIONS_PER_ROOM) ** 1.3
            * corpus_fraction
            * self._speech_sample_count
        )
        excerpt = self._speech.unfold(0, excerpt_length, 1)[start.long()[..., 0]]

        drift = interpolate_points(
            sampler.sample_normal(POSITIONS_PER_ROOM, 1, block_count // 4), block_count
        )
        gain = (drift * sampler.sample_uniform(0, 0.25, POSITIONS_PER_ROOM)).exp() * is_active
        has_preroll = sampler.sample_uniform(0, 1, POSITIONS_PER_ROOM) > torch.where(is_augmented, 0.2, 0.75)
        gain[..., : PREROLL_SAMPLE_COUNT // GAIN_BLOCK_LENGTH] *= has_preroll
        voice = sample_equalizer(sampler, 2.5, 0.7, POSITIONS_PER_ROOM, 1) ** torch.where(
            is_augmented, 1, 0.5
        )
        spectrum = _compute_resampled_spectrum(excerpt * interpolate_points(gain, excerpt_length), length)
        return spectrum * voice[..., get_frequency_grid(length, sampler.device)[1]]

    def _sample_far_end(self, sampler: RandomTensorSampler, transfer: Tensor, is_active: Tensor) -> Tensor:
        """Return speech through `transfer` and a call's band limits, at unit power."""
        is_augmented = sampler.sample_bool(1)
        spectrum = self._sample_speech_spectrum(sampler, is_augmented.float(), is_augmented, is_active)
        channel = sample_device_response(sampler, is_augmented, is_active.shape[-1] * GAIN_BLOCK_LENGTH)
        return _normalize_rms(fft.irfft(spectrum * channel[:, :, :1] * transfer)[..., PREROLL_SAMPLE_COUNT:])

    def _sample_events(
        self, sampler: RandomTensorSampler, transfer: Tensor, device_response: Tensor
    ) -> Tensor:
        """Return sound events at unit power, through the room or dry."""
        length = 2 * (transfer.shape[-1] - 1)
        equalizer = sample_equalizer(sampler, 6, 2, 1, 1) ** sampler.sample_uniform(0, 1.3)
        spectrum = fft.rfft(sample_sound_events(sampler, length))
        spectrum = spectrum * equalizer[..., get_frequency_grid(length, sampler.device)[1]]
        path = torch.where(sampler.sample_bool(0.3), device_response, transfer[:, :1])
        return _split_loop(_normalize_rms(fft.irfft(spectrum * path)))

    def _sample_noise_spectrum(
        self, sampler: RandomTensorSampler, is_augmented: Tensor, length: int
    ) -> Tensor:
        """Return the (rooms, 1, 1, bins) spectrum of recorded or synthetic noise, sometimes with hum."""
        excerpt_length = _sample_excerpt_length(sampler, length)
        frequencies_hz, grid_index = get_frequency_grid(length, sampler.device)
        excerpt = sampler.sample_normal(1, 1, excerpt_length)
        corner_hz = sampler.sample_log_uniform(25, 3000)
        gain = 1 / (1 + (frequencies_hz / corner_hz) ** sampler.sample_uniform(0.3, 1.6))
        if len(self._noises):
            row = sampler.sample_uniform(0, len(self._noises) - 1e-3).long()[..., 0]
            start = sampler.sample_uniform(0, LOOP_SAMPLE_COUNT - excerpt_length - 1).long()[..., 0]
            is_recorded = is_augmented & sampler.sample_bool(0.55)
            excerpt = torch.where(is_recorded, self._noises.unfold(1, excerpt_length, 1)[row, start], excerpt)
            gain = torch.where(is_recorded, 1, gain)
        gain = gain * sample_equalizer(sampler, 3.5, 1.2, 1, 1)
        spectrum = _compute_resampled_spectrum(excerpt, length) * gain[..., grid_index]

        harmonics = torch.arange(1, 9, device=sampler.device)
        hum_bins = sampler.sample_log_uniform(45, 1500) * harmonics * length / SAMPLE_RATE_HZ
        hum = sampler.sample_gain(-25, 0, 1, 1, len(harmonics)) * harmonics ** -sampler.sample_log_uniform(
            0.3, 8
        )
        hum = hum * (hum_bins < length // 2) * torch.linalg.vector_norm(spectrum, dim=-1, keepdim=True)
        hum = hum * sampler.sample_gain(-15, 40) * (is_augmented & sampler.sample_bool(0.1))
        lines = torch.zeros(spectrum.shape, device=sampler.device)
        return spectrum + lines.scatter_(-1, hum_bins.long().clamp(max=length // 2), hum)

    def _sample_noise(
        self,
        sampler: RandomTensorSampler,
        rirs: Tensor,
        device_response: Tensor,
        is_augmented: Tensor,
        has_speech: Tensor,
    ) -> Tensor:
        """Return two similar noise sources in the room plus sensor noise, relative to unit speech power."""
        length = 2 * (device_response.shape[-1] - 1)
        first = self._sample_noise_spectrum(sampler, is_augmented, length)
        second = fft.rfft(fft.irfft(first).roll(length // 3, -1)) * sampler.sample_gain(-10, 0)
        is_late = torch.arange(rirs.shape[-1], device=sampler.device) >= sampler.sample_uniform(-200, 800)
        paths = fft.rfft(rirs[:, :2] * is_late, length)
        reverberant = paths[:, :1] * first + paths[:, 1:].flip(2) * second
        spectrum = torch.where(~has_speech & sampler.sample_bool(0.4), first, reverberant)
        gain = torch.where(is_augmented, sampler.sample_gain(-55, 0), sampler.sample_gain(-60, -20))
        is_noisy_sensor = is_augmented & sampler.sample_bool(0.2)
        sensor_gain = torch.where(
            is_noisy_sensor, sampler.sample_gain(-60, -2), sampler.sample_gain(-85, -60)
        )
        sensor_gain = torch.where(has_speech, sensor_gain, gain * sampler.sample_gain(-80, 10))
        loop = _normalize_rms(fft.irfft(spectrum * device_response)) * gain
        loop = loop + sampler.sample_normal(1, 2, length) * sensor_gain
        return _split_loop(loop) * sampler.sample_gain(-4, 4, POSITIONS_PER_ROOM)
