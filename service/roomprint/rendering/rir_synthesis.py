"""Synthesizes an impulse response for a room of which only the size and the RT60 are known."""

from dataclasses import dataclass, replace

import numpy as np

from roomprint.acoustics.bands import AIR_LOSS_PER_M, BANDS_HZ, SIMULATED_BANDS_HZ
from roomprint.acoustics.formulas import compute_eyring_absorption, compute_sabine_rt60_s
from roomprint.acoustics.simulation.geometry import TALKER_BEAM, Furnishing, Shoebox, Source
from roomprint.array_types import Floats
from roomprint.cancellation import check_cancelled
from roomprint.errors import InputError
from roomprint.rendering.decay_matching import match_decay_times
from roomprint.rendering.enums import SpatialFormat
from roomprint.rendering.options import SpatialOptions
from roomprint.rendering.receivers import orient_receiver
from roomprint.rendering.sound_field import (
    DIRECT_WINDOW_S,
    SoundField,
    render_sound_field,
    simulate_sound_field,
)

DISTANCE_LIMITS_M = (0.3, 100)
SAMPLE_RATE_LIMITS_HZ = (16_000, 96_000)
DEFAULT_PROPORTIONS = np.array([2.3, 1.7, 1.0])  # of a typical room, with evenly spaced modes
FURNISHING = Furnishing(unevenness_m=0.05, shadowing_db=2)
SCATTERING = 0.6
MIN_OBSERVED_DISTANCE_M = 0.5  # nearer observations describe a handheld microphone, not a listener
# Corrects what the distance leaves of the observed DRR. A large attenuation models an obstructed path.
DIRECT_GAIN_LIMITS_DB = (-12, 2)
DISTANCE_ITERATION_COUNT = 3
ACCEPTED_RT60_ERROR = 0.035  # relative; above it, another noise realization is tried
MAX_ATTEMPT_COUNT = 5


@dataclass(frozen=True)
class Placement:
    """A talker and a listener in a room.

    Attributes:
        source: The talker, who faces the listener.
        listener_m: The listener's position, (3,).
        direct_gain_db: Applied to the direct sound.
    """

    source: Source
    listener_m: Floats
    direct_gain_db: float = 0.0

    @property
    def source_offset_m(self) -> Floats:
        """From the listener to the source, (3,)."""
        return self.source.position_m - self.listener_m


def compute_default_dimensions_m(volume_m3: float) -> Floats:
    """Scale `DEFAULT_PROPORTIONS` to a volume.

    Args:
        volume_m3: The room's volume.

    Returns:
        Length, width and height, (3,).
    """
    return DEFAULT_PROPORTIONS * (volume_m3 / DEFAULT_PROPORTIONS.prod()) ** (1 / 3)


def _simulate_field(size_m: Floats, rt60_s: Floats, placement: Placement, seed: int = 0) -> SoundField:
    # The simulator adds air absorption, so the surfaces supply only the rest of the decay rate.
    air_rate = 1 / compute_sabine_rt60_s(1, 4 * AIR_LOSS_PER_M[: len(BANDS_HZ)])
    surface_rt60_s = 1 / np.maximum(1 / rt60_s - air_rate, 0.2 / rt60_s)
    absorption = compute_eyring_absorption(size_m.prod(), 2 * (size_m.prod() / size_m).sum(), surface_rt60_s)
    absorption = np.minimum(np.append(absorption, absorption[-1]), 0.99)
    room = Shoebox(size_m, np.tile(absorption, (6, 1)), np.full(len(SIMULATED_BANDS_HZ), SCATTERING))
    rng = np.random.default_rng(seed)
    field = simulate_sound_field(room, FURNISHING, placement.source, placement.listener_m, rng)
    return field.scale_direct_sound(placement.direct_gain_db)


def _place_on_diagonal(size_m: Floats, distance_m: float, elevation_deg: float) -> Placement:
    """Use the floor diagonal, off the room's axes of symmetry, with as much elevation as fits."""
    center_m = np.append(size_m[:2] * [0.48, 0.53], min(1.3, 0.45 * size_m[2]))
    height_limits_m = size_m[2] * np.array([0.05, 0.95]) - center_m[2]
    rise_m = np.clip(distance_m * np.sin(np.radians(elevation_deg)), *height_limits_m)
    run_m = np.append(size_m[:2], 0) / np.hypot(*size_m[:2]) * np.sqrt(distance_m**2 - rise_m**2)
    offset_m, listener_m = run_m + np.array([0, 0, rise_m]), center_m - run_m / 2
    return Placement(Source(listener_m + offset_m, -offset_m / distance_m, TALKER_BEAM), listener_m)


def choose_placement(
    size_m: Floats, rt60_s: Floats, distance_m: float | None, elevation_deg: float, drr_db: float | None
) -> Placement:
    """Position a talker and a listener, at a given distance or so as to reproduce an observed DRR.

    Args:
        size_m: Length, width and height, (3,).
        rt60_s: The RT60 at which `drr_db` was observed, (bands,).
        distance_m: From the talker to the listener. It takes precedence over `drr_db`.
        elevation_deg: Of the talker, from the listener.
        drr_db: The observed direct-to-reverberant ratio, if known.

    Returns:
        The placement. Without `distance_m` and `drr_db`, the distance is 2 m in all but extreme sizes.

    Raises:
        InputError: If `distance_m` does not fit in the room.
    """
    max_distance_m = 0.85 * float(np.hypot(*size_m[:2]))
    if distance_m is not None:
        if not DISTANCE_LIMITS_M[0] <= distance_m <= max_distance_m:
            raise InputError(
                f"distance_m must be between {DISTANCE_LIMITS_M[0]} and {max_distance_m - 0.05:.1f} in this "
                f"room of {size_m[0]:.1f} x {size_m[1]:.1f} m, got {distance_m:g}. If the room is larger, "
                "give its dimensions."
            )
        return _place_on_diagonal(size_m, distance_m, elevation_deg)
    distance_m = min(max(2.0, 0.2 * max_distance_m), 0.6 * max_distance_m)
    if drr_db is None:
        return _place_on_diagonal(size_m, distance_m, elevation_deg)
    excess_db = 0.0
    for _ in range(DISTANCE_ITERATION_COUNT):  # in the horizontal plane, so that elevation changes neither
        distance_m = min(max(distance_m * 10 ** (excess_db / 20), MIN_OBSERVED_DISTANCE_M), max_distance_m)
        excess_db = _simulate_field(size_m, rt60_s, _place_on_diagonal(size_m, distance_m, 0)).drr_db - drr_db
    direct_gain_db = float(np.clip(-excess_db, *DIRECT_GAIN_LIMITS_DB))
    return replace(_place_on_diagonal(size_m, distance_m, elevation_deg), direct_gain_db=direct_gain_db)


def synthesize_rir(
    size_m: Floats,
    rt60_s: Floats,
    placement: Placement,
    options: SpatialOptions,
    sample_rate_hz: int,
) -> Floats:
    """Simulate a shoebox room and match its T20 to `rt60_s`.

    Args:
        size_m: Length, width and height, (3,).
        rt60_s: The target for each octave, (bands,).
        placement: From `choose_placement`.
        options: The direction, which defaults to straight ahead, and the format.
        sample_rate_hz: Within `SAMPLE_RATE_LIMITS_HZ`.

    Returns:
        (channels, samples), starting at the emission time. An omnidirectional microphone in the
        receiver's position would have a mean power gain of 1 over the six octaves.
    """
    direction_deg = options.azimuth_deg or 0, options.elevation_deg or 0
    axes = orient_receiver(np.eye(3), placement.source_offset_m, *direction_deg)
    receiver, matches = options.create_receiver(), []
    # Ambisonic channels share the envelopes of W, or the decay would depend on the listener's rotation.
    measured_channel_count = 1 if options.format is SpatialFormat.AMBISONICS else 2
    for seed in range(MAX_ATTEMPT_COUNT):
        check_cancelled()
        field = _simulate_field(size_m, rt60_s, placement, seed)
        rng, gain = np.random.default_rng(seed), float(field.energy[: len(BANDS_HZ)].mean() ** -0.5)
        direct, reverberation = (
            render_sound_field(part, receiver, axes, sample_rate_hz, rng) * gain
            for part in field.split_direct_sound()
        )
        onset_s = float(field.delays_s.min()) + DIRECT_WINDOW_S
        matches.append(
            match_decay_times(direct, reverberation, rt60_s, sample_rate_hz, onset_s, measured_channel_count)
        )
        if matches[-1].error < ACCEPTED_RT60_ERROR:
            break
    return min(matches, key=lambda match: match.error).rir
