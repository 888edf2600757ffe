"""Synthesizes evaluation recordings from impulse responses, speech and noise."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import fft

from roomprint.array_types import Floats
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint_training.data.corpus import sample_excerpt
from roomprint_training.evaluation.conditions import Condition
from roomprint_training.evaluation.effects import EFFECTS

PEAK_LEVEL = 0.7
MAX_PREROLL_SAMPLE_COUNT = 3 * SAMPLE_RATE_HZ  # speech before the recording, whose reverberation it holds
TURN_DURATION_S = 12
FAR_END_TURN_RANGE_S = (4, 20)
PAUSE_DURATION_S = 3
BACKGROUND_COUNT = 4  # per room
BACKGROUND_SAMPLE_COUNT = 13 * SAMPLE_RATE_HZ
DIRECT_SAMPLE_COUNT = 400  # removed from the impulse response of a noise source


@dataclass(frozen=True)
class SourceSignals:
    """Dry mono signals at `SAMPLE_RATE_HZ`. Without `noises`, the background is white noise."""

    speech: list[Floats]
    noises: list[Floats]


class Recording(NamedTuple):
    """A synthesized recording and its noise."""

    audio: Floats  # (channels, samples), after the condition's effect
    speech: Floats  # the reverberant speech before mixing
    noise: Floats  # the background before mixing, at its level relative to `speech`


def _convolve_with_rir(rir: Floats, dry: Floats, sample_count: int) -> Floats:
    """Return the last `sample_count` samples, (channels, sample_count), of `dry` played through `rir`."""
    dry = dry[-(sample_count + rir.shape[1]) :]
    length = fft.next_fast_len(max(len(dry), sample_count + rir.shape[1]), real=True)
    return fft.irfft(fft.rfft(rir, length) * fft.rfft(dry, length), length)[:, : len(dry)][:, -sample_count:]


class RoomSynthesizer:
    """Synthesizes the recordings of one room."""

    def __init__(self, rirs: list[Floats], signals: SourceSignals, rng: np.random.Generator) -> None:
        self._rirs, self._signals = rirs, signals
        self._backgrounds = [
            self._synthesize_background(rirs[index % len(rirs)], rng) for index in range(BACKGROUND_COUNT)
        ]

    def synthesize_recording(
        self, condition: Condition, position_index: int, far_end_rir: Floats, rng: np.random.Generator
    ) -> Recording:
        """Synthesize one recording that is cut out of running speech.

        Args:
            condition: The duration, noise level, talkers and effect.
            position_index: The first talker's impulse response. Further talkers take the following ones.
            far_end_rir: The remote room's impulse response, (channels, samples), if there is a far end.
            rng: The source of randomness.

        Returns:
            The recording.
        """
        sample_count = condition.duration_s * SAMPLE_RATE_HZ
        channel_count = len(self._rirs[position_index])
        speech = np.zeros((channel_count, sample_count), np.float32)
        for talker_index in range(condition.talker_count):
            dry = self._sample_turns(condition, far_end_rir[:1], rng)
            rir = self._rirs[(position_index + talker_index) % len(self._rirs)]
            speech += _convolve_with_rir(rir[:channel_count], dry, sample_count)

        background = self._backgrounds[rng.integers(BACKGROUND_COUNT)][:channel_count]
        start = rng.integers(max(BACKGROUND_SAMPLE_COUNT - sample_count, 1))
        noise = background.take(np.arange(start, start + sample_count), axis=1, mode="wrap")
        noise *= speech.std() / noise.std() * 10 ** (-rng.uniform(*condition.snr_range_db) / 20)
        mixture = speech + noise
        audio = EFFECTS[condition.effect](mixture * (PEAK_LEVEL / np.abs(mixture).max()))
        return Recording(audio.astype(np.float32), speech, noise)

    def _sample_turns(self, condition: Condition, far_end_rir: Floats, rng: np.random.Generator) -> Floats:
        sample_count = MAX_PREROLL_SAMPLE_COUNT + condition.duration_s * SAMPLE_RATE_HZ
        turns: list[Floats] = []
        while (remaining_count := sample_count - sum(map(len, turns))) > 0:
            turn_s = rng.uniform(*FAR_END_TURN_RANGE_S) if condition.has_far_end else TURN_DURATION_S
            length = int(turn_s * SAMPLE_RATE_HZ) + (0 if turns else MAX_PREROLL_SAMPLE_COUNT)
            turn = sample_excerpt(rng, self._signals.speech, min(length, remaining_count))
            if condition.has_far_end and len(turns) % 2:
                remote = _convolve_with_rir(far_end_rir, turn, len(turn))[0]
                turn = remote * (turn.std() / (remote.std() + 1e-12))
            turns.append(turn)
        dry = np.concatenate(turns, dtype=np.float32)
        if condition.has_pauses:  # with ramps of 100 ms
            phase = np.pi * np.arange(sample_count, dtype=np.float32) / (PAUSE_DURATION_S * SAMPLE_RATE_HZ)
            dry *= np.clip(10 * np.sin(phase), 0, 1)
        return dry

    def _synthesize_background(self, rir: Floats, rng: np.random.Generator) -> Floats:
        """Return two diffuse sources of one kind of noise, (2, BACKGROUND_SAMPLE_COUNT)."""
        length, noises = MAX_PREROLL_SAMPLE_COUNT + BACKGROUND_SAMPLE_COUNT, self._signals.noises
        noise = noises[rng.integers(len(noises))] if noises else rng.standard_normal(3 * length, np.float32)
        offset = min(DIRECT_SAMPLE_COUNT, rir.shape[1] // 4)
        first, second = (
            _convolve_with_rir(tail, sample_excerpt(rng, [noise], length), BACKGROUND_SAMPLE_COUNT)
            for tail in (rir[[0, -1], offset:], rir[[-1, 0], 2 * offset :])
        )
        return first + second
