"""What a separation reports beside its audio."""

from dataclasses import dataclass

from roomprint.array_types import Floats
from roomprint.notices import Notice


@dataclass(frozen=True)
class Segment:
    """One turn of a talker, with the pauses inside it."""

    start_s: float
    end_s: float


@dataclass(frozen=True)
class Source:
    """One talker, at the position where they spoke most.

    Attributes:
        attenuation: The second channel's amplitude relative to the first's.
        delay_s: The second channel's delay.
        doa_deg: The direction of arrival, or None without the microphone spacing.
        segments: The talker's turns, in time order.
    """

    attenuation: float
    delay_s: float
    doa_deg: float | None
    segments: list[Segment]


@dataclass(frozen=True)
class Peak:
    """A histogram peak, and the number of its source, counted from 1."""

    source: int
    attenuation: float
    delay_s: float


@dataclass(frozen=True)
class Diagnostics:
    """The attenuation-delay histogram, from 0 to 1 with shape (delays, attenuations), and its peaks."""

    delays_s: list[float]
    attenuations_db: list[float]
    histogram: list[list[float]]
    peaks: list[Peak]


@dataclass(frozen=True)
class Masks:
    """Each source's fraction of the power, shape (sources, frequencies, times), and the cells' centers."""

    masks: Floats
    frequencies_hz: Floats
    times_s: Floats


@dataclass(frozen=True)
class SeparationReport:
    """The content of `report.json`. `channels` are the input channels in use, counted from 1."""

    sample_rate_hz: int
    duration_s: float
    channels: list[int]
    notices: list[Notice]
    sources: list[Source]
    diagnostics: Diagnostics | None
