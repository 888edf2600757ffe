"""The result of analyzing one recording."""

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

from roomprint.notices import Notice

if TYPE_CHECKING:  # the CLI imports `ObservationKind` before it needs numpy
    from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood


class ObservationKind(StrEnum):
    """What excited the room. `impulse` is claps, a balloon or a measured impulse response."""

    SPEECH = "speech"
    IMPULSE = "impulse"
    SWEEP = "sweep"


@dataclass(frozen=True)
class Observation:
    """One recording's likelihood of the room parameters. It holds no audio.

    Attributes:
        id: Hash of the decoded samples, so that a lossless copy has the same id.
        likelihood: Calibrated likelihood of the latent parameters, arrays of shape (14,).
        duration_s: Duration of the recording.
        model: Version of the model or method that computed `likelihood`.
        notices: Quality issues of the recording.
        kind: What excited the room.
        position: Calibrated posterior of the metrics at the microphone, arrays of shape (10,) in the
            layout of `estimation.position`. NaN marks an unknown metric.
        fingerprint: From `estimation.fingerprint`.
    """

    id: str
    likelihood: "GaussianLikelihood"
    duration_s: float
    model: str
    notices: list[Notice]
    kind: ObservationKind = ObservationKind.SPEECH
    position: "DiagonalGaussian | None" = None
    fingerprint: bytes | None = None
