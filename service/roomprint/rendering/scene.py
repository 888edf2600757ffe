"""A user-defined scene: a free field or a shoebox room, one source, and microphones."""

import json
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, Field, model_validator

from roomprint.acoustics.bands import AIR_LOSS_PER_M, SIMULATED_BANDS_HZ
from roomprint.acoustics.formulas import compute_sabine_rt60_s
from roomprint.acoustics.simulation.geometry import Furnishing, Receiver, Shoebox, Source
from roomprint.acoustics.simulation.image_sources import Arrivals, render_arrivals
from roomprint.acoustics.simulation.simulator import LEAD_S, RoomSimulator
from roomprint.array_types import Floats
from roomprint.audio.decoding import AudioBuffer
from roomprint.errors import InputError
from roomprint.rendering.enums import SpatialFormat
from roomprint.rendering.options import InputModel, SpatialOptions
from roomprint.rendering.receivers import compute_axes, orient_receiver
from roomprint.rendering.sound_field import render_sound_field, simulate_sound_field

MAX_RT60_S = 10
MAX_SAMPLE_RATE_HZ = 96_000  # higher rates are resampled from this one
MIN_DISTANCE_M = 0.05
MAX_PAIR_SPACING_M = 1.2  # a pair within it has a coherent tail; other microphones have independent tails

Coordinate = Annotated[float, Field(ge=-500, le=500)]
Point = tuple[Coordinate, Coordinate, Coordinate]
SideLength = Annotated[float, Field(ge=1, le=200)]
Coefficient = Annotated[float, Field(ge=0, le=1)]
BandCoefficients = Annotated[list[Coefficient], Field(min_length=6, max_length=6)]


class SceneRoom(BaseModel):
    """A shoebox room whose surfaces all have the same coefficients."""

    model_config = InputModel.model_config

    dimensions_m: tuple[SideLength, SideLength, SideLength]
    absorption: Coefficient | BandCoefficients = Field(description="One number, or one per octave.")
    scattering: Coefficient = 0.4

    def build_shoebox(self) -> Shoebox:
        """Convert to the simulator's geometry.

        Returns:
            The room, with the highest octave's absorption repeated for the 8 kHz band.
        """
        per_band = np.minimum(np.broadcast_to(self.absorption, 6), 0.999)
        absorption = np.tile(np.append(per_band, per_band[-1]), (6, 1))
        scattering = np.full(len(SIMULATED_BANDS_HZ), self.scattering)
        return Shoebox(np.array(self.dimensions_m), absorption, scattering)


class Scene(InputModel):
    """One omnidirectional source and up to eight omnidirectional microphones. Positions are (x, y, z)."""

    room: SceneRoom | None = Field(None, description="One corner is at the origin. Without it, a free field.")
    source_m: Point
    microphones_m: Annotated[list[Point], Field(min_length=1, max_length=8)]

    @model_validator(mode="after")
    def _validate_geometry(self) -> Self:
        points_m = np.array([self.source_m, *self.microphones_m])
        if (distance_m := np.linalg.norm(points_m[1:] - points_m[0], axis=1).min()) < MIN_DISTANCE_M:
            raise ValueError(
                f"microphones_m must be at least {MIN_DISTANCE_M} m from source_m, got {distance_m:.3g} m"
            )
        if self.room:
            room = self.room.build_shoebox()
            if (is_outside := ((points_m <= 0) | (points_m >= room.size_m)).any(axis=1)).any():
                index = is_outside.argmax()
                raise ValueError(
                    f"{f'microphones_m[{index - 1}]' if index else 'source_m'}={points_m[index].tolist()} "
                    f"is outside the room of dimensions_m={room.size_m.tolist()}; move it inside"
                )
            absorption_area_m2 = room.surface_m2 * room.mean_absorption + 4 * AIR_LOSS_PER_M * room.volume_m3
            if (rt60_s := compute_sabine_rt60_s(room.volume_m3, absorption_area_m2).max()) > MAX_RT60_S:
                raise ValueError(
                    f"the RT60 must be at most {MAX_RT60_S} s, got {rt60_s:.1f} s; "
                    "increase absorption or reduce dimensions_m"
                )
        return self

    def _group_microphones(self) -> list[Receiver]:
        positions_m = np.array(self.microphones_m)
        is_pair = (
            len(positions_m) == 2
            and np.linalg.norm(positions_m[0] - positions_m[1]) <= MAX_PAIR_SPACING_M
            and np.linalg.norm(positions_m.mean(axis=0) - self.source_m) >= MIN_DISTANCE_M
        )
        return [Receiver(group) for group in ([positions_m] if is_pair else positions_m[:, None])]

    def response(self, sample_rate_hz: int) -> AudioBuffer:
        """Simulate the impulse response. The direct sound has amplitude 1 at one meter.

        Args:
            sample_rate_hz: Limited to `MAX_SAMPLE_RATE_HZ`.

        Returns:
            One channel per microphone, starting at the emission time.
        """
        sample_rate_hz = min(sample_rate_hz, MAX_SAMPLE_RATE_HZ)
        source, receivers = Source(np.array(self.source_m)), self._group_microphones()
        if self.room:
            simulator = RoomSimulator(self.room.build_shoebox(), sample_rate_hz, np.random.default_rng(0))
            rirs = [simulator.simulate_rir(source, receiver) for receiver in receivers]
        else:
            lead = round(LEAD_S * sample_rate_hz)
            direct = Arrivals(source.position_m[None], np.ones((1, len(SIMULATED_BANDS_HZ))))
            rirs = [render_arrivals(direct, one, sample_rate_hz, lead)[:, lead:] for one in receivers]
        length = max(rir.shape[1] for rir in rirs)
        padded = [np.pad(rir, [(0, 0), (0, length - rir.shape[1])]) for rir in rirs]
        return AudioBuffer(np.vstack(padded), sample_rate_hz)


def _get_listener(scene: Scene) -> tuple[Floats, Floats]:
    """Get the position and axes of a listener at the one microphone, or between the left and right one."""
    positions_m = np.array(scene.microphones_m)
    if len(positions_m) > 2:
        raise InputError(
            "With a direction or a format other than stereo, microphones_m must hold the listener's "
            f"position, or the left and the right ear's, got {len(positions_m)} positions."
        )
    if np.linalg.norm(positions_m.mean(axis=0) - scene.source_m) < MIN_DISTANCE_M:
        raise InputError(f"source_m must be at least {MIN_DISTANCE_M} m from the listener. Move it away.")
    left_x, left_y, _ = positions_m[0] - positions_m[-1]
    return positions_m.mean(axis=0), compute_axes(np.arctan2(-left_x, left_y))


def render_scene(scene: Scene, options: SpatialOptions, sample_rate_hz: int) -> AudioBuffer:
    """Simulate a scene's impulse response in any format.

    A direction rotates the listener, or the microphone pair, until the source lies in it.

    Args:
        scene: With one microphone, the listener faces +x. With two, the first is on the left.
        options: The direction and the format.
        sample_rate_hz: Limited to `MAX_SAMPLE_RATE_HZ`.

    Returns:
        The impulse response, with the gain and timing of `Scene.response`.

    Raises:
        InputError: If the microphones do not define a listener that `options` can apply to.
    """
    if options.format is SpatialFormat.STEREO and not options.has_direction:
        return scene.response(sample_rate_hz)
    listener_m, initial_axes = _get_listener(scene)
    source = Source(np.array(scene.source_m))
    axes = orient_receiver(
        initial_axes, source.position_m - listener_m, options.azimuth_deg, options.elevation_deg
    )
    if options.format is SpatialFormat.STEREO:
        if len(scene.microphones_m) == 1:
            raise InputError(
                "azimuth_deg and elevation_deg have no effect on one omnidirectional microphone. "
                "Add a second to microphones_m, or set format to binaural or ambisonics."
            )
        microphones_m = listener_m + (scene.microphones_m - listener_m) @ initial_axes.T @ axes
        return scene.replace(microphones_m=microphones_m.tolist()).response(sample_rate_hz)
    rng, sample_rate_hz = np.random.default_rng(0), min(sample_rate_hz, MAX_SAMPLE_RATE_HZ)
    room = scene.room.build_shoebox() if scene.room else None
    field = simulate_sound_field(room, Furnishing(), source, listener_m, rng)
    return AudioBuffer(
        render_sound_field(field, options.create_receiver(), axes, sample_rate_hz, rng), sample_rate_hz
    )


def parse_scene(document: str | bytes) -> Scene:
    """Parse and validate a scene.

    Args:
        document: A JSON object with the fields of `Scene`. Bytes may be UTF-8, UTF-16 or UTF-32.

    Returns:
        The scene.

    Raises:
        InputError: If the JSON or the geometry is invalid.
    """
    try:
        fields = json.loads(document)
    except (ValueError, RecursionError) as error:
        raise InputError(f"scene is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise InputError(f"scene must be a JSON object with source_m and microphones_m, got {fields!r:.40}.")
    try:
        return Scene(**fields)
    except InputError as error:
        raise InputError(f"scene: {error}") from None
