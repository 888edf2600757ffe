"""The estimate of a room from its observations."""

from dataclasses import asdict, dataclass, field, fields
from datetime import datetime
from typing import Any

import numpy as np

from roomprint.acoustics.bands import MID_BANDS
from roomprint.array_types import Floats
from roomprint.estimation import fusion_notices, position
from roomprint.estimation.change_detection import find_last_change
from roomprint.estimation.dependence import Dependence, detect_dependence
from roomprint.estimation.fusion import Fusion, fuse_observations
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint.estimation.intervals import build_estimate
from roomprint.estimation.model import Model
from roomprint.estimation.observation import ObservationKind
from roomprint.estimation.observation_table import ObservationTable
from roomprint.estimation.results import (
    Estimate,
    KnownSize,
    Position,
    Quantity,
    build_position,
    build_quantity,
    compute_position_intervals,
)
from roomprint.notices import Notice


def compute_precision(likelihood: GaussianLikelihood) -> list[float]:
    """Compute the inverse variances by which equation 5 weights an observation.

    Args:
        likelihood: Arrays of shape (14,).

    Returns:
        14 values, rounded to four significant digits.
    """
    return [float(f"{1 / variance:.4g}") for variance in likelihood.variance.tolist()]


@dataclass(frozen=True, eq=False)
class Recording:
    """One observation of a fused estimate.

    Attributes:
        id: The observation's id, or the file's name.
        kind: What excited the room.
        label: The position's label, or the file's name.
        recorded_at: Time of the recording. None for a file.
        duration_s: Duration of the recording.
        model: Version of the model or method that analyzed it.
        notices: Its quality issues.
        likelihood: Its likelihood of the latent parameters.
        position: Posterior of the metrics at the microphone, which `metrics` gives as quantities.
        weight: Its fraction of the fused mid-band RT60.
        is_outlier: Whether it matches another room and is excluded.
    """

    id: str
    kind: ObservationKind
    label: str | None
    recorded_at: datetime | None
    duration_s: float
    model: str
    notices: list[Notice]
    likelihood: GaussianLikelihood = field(repr=False)
    position: DiagonalGaussian | None = field(repr=False)
    weight: float
    is_outlier: bool

    @property
    def metrics(self) -> Position | None:
        """STI, C50, DRR and SNR at the microphone."""
        return build_position(self.position) if self.position else None

    @property
    def precision(self) -> list[float]:
        """The inverse variance of each latent parameter."""
        return compute_precision(self.likelihood)


def _declare_detail() -> Any:
    return field(repr=False, compare=False)


@dataclass(frozen=True)
class FusedEstimate(Estimate):
    """A room's parameters from the observations of one period without a change.

    Attributes:
        observations: Number of observations in the period, outliers included.
        outliers: Ids of the observations that match another room and are excluded.
        notices: How the observations relate to each other. For files, also their quality issues.
        weights: Each observation's fraction of the mid-band RT60, by id.
        changed_at: Time of the period's first observation, if a change precedes it.
        sti: Speech transmission index, averaged over the positions.
        size: The size that the user gave.
        acoustic_volume_m3: The volume from the audio alone.
        recordings: The fused observations, oldest first.
        fusion: The fused likelihood and the parts of its error.
    """

    observations: int
    outliers: list[str]
    notices: list[Notice]
    weights: dict[str, float]
    changed_at: datetime | None
    sti: Quantity | None
    size: KnownSize = _declare_detail()  # noqa: RUF009
    acoustic_volume_m3: Quantity = _declare_detail()  # noqa: RUF009
    recordings: list[Recording] = _declare_detail()  # noqa: RUF009
    fusion: Fusion = _declare_detail()  # noqa: RUF009

    @property
    def likelihood(self) -> GaussianLikelihood:
        """The fused likelihood of the latent parameters."""
        return self.fusion.likelihood

    def to_dict(self) -> dict[str, Any]:
        """Convert the estimate to JSON types.

        Returns:
            The fields of the HTTP response, and `recordings` with the fields of each observation.
        """

        def convert_value(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(convert_value, value))
            if isinstance(value, Quantity | Notice | Position):
                return asdict(value)
            return value.isoformat() if isinstance(value, datetime) else value

        names = ("id", "kind", "duration_s", "model", "notices", "precision")
        recordings = [
            {name: convert_value(getattr(recording, name)) for name in names}
            | {"position": convert_value(recording.metrics)}
            for recording in self.recordings
        ]
        result = {each.name: convert_value(getattr(self, each.name)) for each in fields(self) if each.compare}
        return result | {"recordings": recordings}


@dataclass(frozen=True)
class Period:
    """Consecutive observations of a room without a change, fused.

    Attributes:
        table: The observations. Leading axes are rooms with equally many.
        fusion: Their fusion.
        changed_at: Time of the first observation, if a change precedes it.
    """

    table: ObservationTable
    fusion: Fusion
    changed_at: datetime | None = None

    def compute_sti_interval(self) -> Floats:
        """Average the STI over the positions. The errors are taken as fully correlated.

        Returns:
            Median, lower bound and upper bound, NaN if no observation has an STI, shape (..., 3).
        """
        posterior = DiagonalGaussian(self.table.positions[..., 0, :], self.table.positions[..., 1, :])
        intervals = compute_position_intervals(posterior)[..., position.STI, :]
        weights = (np.isfinite(intervals[..., 1]) & ~self.fusion.is_outlier) / self.fusion.position_counts
        total = weights.sum(axis=-1, keepdims=True)
        return (np.nan_to_num(intervals) * weights[..., None]).sum(axis=-2) / np.where(total, total, np.nan)

    def detect_notices(self) -> dict[Notice, Any]:
        """Test the conditions of the notices about the period as a whole.

        Returns:
            For each notice, whether it applies, shape (...).
        """
        fusion = self.fusion
        is_included = ~fusion.is_outlier
        original_count = (is_included / fusion.copy_counts).sum(axis=-1)
        position_count = (is_included / fusion.position_counts).sum(axis=-1)
        return {
            fusion_notices.ROOM_CHANGED: np.full(original_count.shape, self.changed_at is not None),
            fusion_notices.OTHER_ROOM: fusion.is_outlier.any(axis=-1),
            fusion_notices.DISAGREEMENT: fusion.has_disagreement,
            fusion_notices.NEAR_DUPLICATE: (is_included & (fusion.copy_counts > 1)).any(axis=-1),
            fusion_notices.SAME_POSITION: (position_count < 1.5) & (original_count > 1.5),
        }


def fuse_period(
    table: ObservationTable, changed_at: datetime | None = None, dependence: Dependence | None = None
) -> Period:
    """Fuse observations without looking for a change.

    Args:
        table: The observations, with any leading axes.
        changed_at: Time of the change that precedes them.
        dependence: Their relations, if those are already computed.

    Returns:
        The period.
    """
    return Period(
        table, fuse_observations(table.likelihood, dependence or detect_dependence(table)), changed_at
    )


def fuse_latest_period(table: ObservationTable) -> Period:
    """Fuse a room's observations since its last change.

    Args:
        table: At least one observation, in order of time.

    Returns:
        The latest period.
    """
    dependence = detect_dependence(table)
    start = find_last_change(table, dependence)
    return fuse_period(table[start:], table.recorded_at[start] if start else None, dependence[start:])


def _list_recordings(period: Period) -> list[Recording]:
    table, fusion = period.table, period.fusion
    weights = fusion.weights[:, MID_BANDS].mean(axis=1).round(6).tolist()
    known_counts = np.isfinite(table.positions).sum(axis=(1, 2)).tolist()
    return [
        Recording(
            id=table.ids[index],
            kind=ObservationKind(table.kinds[index]),
            label=table.labels[index],
            recorded_at=table.recorded_at[index],
            duration_s=table.durations_s[index],
            model=table.models[index],
            notices=list(table.notices[index]),
            likelihood=GaussianLikelihood(*table.likelihoods[index]),
            position=DiagonalGaussian(*table.positions[index]) if known_counts[index] else None,
            weight=weights[index],
            is_outlier=is_outlier,
        )
        for index, is_outlier in enumerate(fusion.is_outlier.tolist())
    ]


def build_fused_estimate(
    period: Period, model: Model, size: KnownSize, observation_count: int | None = None
) -> FusedEstimate:
    """Combine one room's period with a model's prior.

    Args:
        period: The fused observations.
        model: Supplies the prior and the calibration.
        size: Known size, which replaces the estimated one.
        observation_count: The period's number of observations, if only the newest were fused.

    Returns:
        The estimate.
    """
    fusion, recordings, sti = period.fusion, _list_recordings(period), period.compute_sti_interval()
    return FusedEstimate(
        **vars(build_estimate(fusion.likelihood, model, size, fusion.measurement_variance)),
        observations=observation_count or len(recordings),
        outliers=[recording.id for recording in recordings if recording.is_outlier],
        notices=[notice for notice, applies in period.detect_notices().items() if applies],
        weights={recording.id: recording.weight for recording in recordings},
        changed_at=period.changed_at,
        sti=None if np.isnan(sti[0]) else build_quantity(sti),
        size=size,
        acoustic_volume_m3=build_estimate(fusion.likelihood, model).volume_m3,
        recordings=recordings,
        fusion=fusion,
    )
