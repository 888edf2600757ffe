"""The parts of a simulated scene: a room, its contents, a source and microphones.

Per-band values have one entry for each of `SIMULATED_BANDS_HZ`.
"""

from dataclasses import dataclass, field

import numpy as np

from roomprint.acoustics.bands import SIMULATED_BANDS_HZ
from roomprint.array_types import Floats

# `Source.beam` of a talker, whose directivity index rises from 0.4 dB at 125 Hz to 7 dB at 8 kHz.
TALKER_BEAM = np.array([0.05, 0.13, 0.25, 0.42, 0.65, 0.9, 1.25])


def build_omnidirectional_pattern() -> Floats:
    """Return the (bands,) `Source.beam` or `Receiver.pattern` of an omnidirectional transducer."""
    return np.zeros(len(SIMULATED_BANDS_HZ))


def compute_heading(azimuth_rad: float) -> Floats:
    """Return the horizontal (3,) unit vector at `azimuth_rad` from the x axis."""
    return np.array([np.cos(azimuth_rad), np.sin(azimuth_rad), 0.0])


@dataclass(frozen=True)
class Shoebox:
    """A rectangular room with one corner at the origin.

    Attributes:
        size_m: (3,) length, width and height.
        absorption: (6, bands) for the surfaces x = 0, x = length, y = 0, y = width, floor and ceiling.
        scattering: (bands,) fraction of the reflected energy that is reflected diffusely.
    """

    size_m: Floats
    absorption: Floats
    scattering: Floats

    @property
    def volume_m3(self) -> float:
        """The enclosed volume."""
        return float(self.size_m.prod())

    @property
    def areas_m2(self) -> Floats:
        """(6,) area of each surface, in the order of `absorption`."""
        return np.repeat(self.volume_m3 / self.size_m, 2)

    @property
    def surface_m2(self) -> float:
        """The total surface area."""
        return float(self.areas_m2.sum())

    @property
    def mean_absorption(self) -> Floats:
        """(bands,) area-weighted absorption coefficient."""
        return self.areas_m2 @ self.absorption / self.surface_m2


@dataclass(frozen=True)
class Furnishing:
    """How a room differs from an empty shoebox. The defaults describe an empty one.

    Attributes:
        unevenness_m: Standard deviation of an image source's position, per reflection.
        shadowing_db: Standard deviation of a reflection's level, caused by obstacles in its path.
        clutter_per_m: Fraction of the energy that objects scatter per meter of path.
        scattered_echoes: Number of discrete arrivals that carry the earliest scattered energy.
        near_echo_gain: Amplitude of reflections from desks, bodies and casings, relative to the
            direct sound.
        tail_gain_db: Level of the late reverberation relative to that of a diffuse field.
        coupled_room_gain: Fraction of the energy that returns from an adjoining space.
        coupled_room_decay_ratio: That space's decay time divided by the room's.
        has_modes: Whether the lowest frequencies are a sum of room modes.
        early_scatter_fraction: Fraction of the diffuse energy that starts with the direct sound. The
            rest starts with each surface's first reflection, which leaves an initial time-delay gap.
        clearance_m: Excess path length over which scattering by objects builds up.
        obstruction_db: Attenuation of the direct sound at 2 kHz by an obstacle in the line of sight.
        channel_mismatch_db: Standard deviation at 8 kHz of each arrival's level at each microphone,
            caused by a head or a casing.
    """

    unevenness_m: float = 0.0
    shadowing_db: float = 0.0
    clutter_per_m: float = 0.0
    scattered_echoes: int = 0
    near_echo_gain: float = 0.0
    tail_gain_db: float = 0.0
    coupled_room_gain: float = 0.0
    coupled_room_decay_ratio: float = 1.0
    has_modes: bool = False
    early_scatter_fraction: float = 1.0
    clearance_m: float = 0.0
    obstruction_db: float = 0.0
    channel_mismatch_db: float = 0.0


@dataclass(frozen=True)
class Source:
    """A point source.

    Attributes:
        position_m: (3,) position.
        facing: (3,) unit vector of the main axis.
        beam: (bands,) directivity: the gain is `exp(beam * (cos(angle) - 1))`.
    """

    position_m: Floats
    facing: Floats = field(default_factory=lambda: compute_heading(0))
    beam: Floats = field(default_factory=build_omnidirectional_pattern)

    def compute_gain(self, cosine: Floats) -> Floats:
        """Return (paths, bands) gains for paths whose (paths,) `cosine` to `facing` is given."""
        return np.exp((cosine[:, None] - 1) * self.beam)

    @property
    def radiated_fraction(self) -> Floats:
        """(bands,) power relative to an omnidirectional source with the same on-axis level."""
        exponent = 4 * np.maximum(self.beam, 1e-6)
        return -np.expm1(-exponent) / exponent


@dataclass(frozen=True)
class Receiver:
    """One or two first-order microphones.

    Attributes:
        positions_m: (microphones, 3) positions.
        aims: (microphones, 3) unit vectors of the main axes.
        pattern: (bands,) 0 for omnidirectional, 0.5 for cardioid and 1 for figure-of-eight.
    """

    positions_m: Floats
    aims: Floats | None = None
    pattern: Floats = field(default_factory=build_omnidirectional_pattern)

    @property
    def center_m(self) -> Floats:
        """(3,) mean position."""
        return np.asarray(self.positions_m.mean(axis=0))

    def compute_gain(self, directions: Floats) -> Floats:
        """Return (microphones, paths, bands) gains for (paths, 3) unit vectors toward the sound."""
        aims = np.zeros_like(self.positions_m) if self.aims is None else self.aims
        return 1 - self.pattern + (aims @ directions.T)[..., None] * self.pattern

    @property
    def diffuse_fraction(self) -> Floats:
        """(bands,) power in a diffuse field relative to an omnidirectional microphone."""
        return (1 - self.pattern) ** 2 + self.pattern**2 / 3
