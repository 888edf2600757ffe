"""Where a source is heard from, and in which channel format."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from roomprint.errors import InputError, format_validation_errors
from roomprint.rendering.enums import SpatialFormat
from roomprint.rendering.hrtf import Hrtf
from roomprint.rendering.receivers import AmbisonicMicrophone, DirectionalReceiver, MicrophonePair

AZIMUTH_LIMITS_DEG = (-360, 360)
ELEVATION_LIMITS_DEG = (-90, 90)


class InputModel(BaseModel):
    """An immutable model that rejects unknown fields, and whose constructor raises `InputError`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True, arbitrary_types_allowed=True)

    def __init__(self, /, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            raise InputError(format_validation_errors(error.errors())) from None

    def replace(self, /, **changes: Any) -> Self:
        """Copy the model with other values, which are validated.

        Args:
            **changes: New values by field name.

        Returns:
            The copy.
        """
        return type(self)(**dict(self) | changes)


class SpatialOptions(InputModel):
    """The direction of the source and the channel format. `receivers` defines the angles."""

    azimuth_deg: Annotated[float, Field(ge=AZIMUTH_LIMITS_DEG[0], le=AZIMUTH_LIMITS_DEG[1])] | None = None
    elevation_deg: Annotated[float, Field(ge=ELEVATION_LIMITS_DEG[0], le=ELEVATION_LIMITS_DEG[1])] | None = (
        None
    )
    format: SpatialFormat = SpatialFormat.STEREO
    hrtf: Hrtf | None = None

    @model_validator(mode="after")
    def _validate_hrtf(self) -> Self:
        if self.hrtf and self.format is not SpatialFormat.BINAURAL:
            raise ValueError(f"hrtf requires format=binaural, got {self.format}")
        return self

    @property
    def has_direction(self) -> bool:
        """Whether either angle is set."""
        return self.azimuth_deg is not None or self.elevation_deg is not None

    def create_receiver(self) -> DirectionalReceiver:
        """Create the receiver of `format`.

        Returns:
            For `binaural`, `hrtf` or the bundled HRTF.
        """
        if self.format is SpatialFormat.BINAURAL:
            from roomprint.rendering.sofa import load_bundled_hrtf  # imports h5py

            return self.hrtf or load_bundled_hrtf()
        return MicrophonePair() if self.format is SpatialFormat.STEREO else AmbisonicMicrophone()
