"""The catalog of absorbers from which a treatment is composed."""

from dataclasses import dataclass
from enum import IntEnum


class Surface(IntEnum):
    """Where an absorber is mounted."""

    CEILING = 0
    WALLS = 1
    FLOOR = 2


# Per `Surface`. Lights and vents take part of a ceiling; doors, windows and boards half of the walls.
USABLE_FRACTIONS = (0.9, 0.5, 1.0)


@dataclass(frozen=True)
class Absorber:
    """A product type.

    Attributes:
        name: A stable identifier.
        label: A short noun phrase for use in sentences.
        description: The construction.
        surface: Where it is mounted.
        coefficients: Absorption coefficients from 125 Hz to 4 kHz. They are negative for a removal.
    """

    name: str
    label: str
    description: str
    surface: Surface
    coefficients: tuple[float, ...]

    @property
    def is_removal(self) -> bool:
        """Whether this entry takes existing absorption out of the room."""
        return self.coefficients[0] < 0


# Typical coefficients, from the materials table of pyroomacoustics.
CEILING = Absorber(
    name="ceiling",
    label="absorbent ceiling",
    description="Fiber absorber in a perforated metal ceiling",
    surface=Surface.CEILING,
    coefficients=(0.48, 0.97, 1.0, 0.97, 1.0, 1.0),
)
PANELS = Absorber(
    name="panels",
    label="wall panels",
    description="Wall panels of 50 mm mineral wool",
    surface=Surface.WALLS,
    coefficients=(0.22, 0.6, 0.92, 0.9, 0.88, 0.88),
)
CURTAINS = Absorber(
    name="curtains",
    label="curtains",
    description="Heavy draped cotton curtains",
    surface=Surface.WALLS,
    coefficients=(0.3, 0.45, 0.65, 0.56, 0.59, 0.71),
)
CARPET = Absorber(
    name="carpet",
    label="carpet",
    description="Tufted carpet on felt",
    surface=Surface.FLOOR,
    coefficients=(0.08, 0.08, 0.3, 0.6, 0.75, 0.8),
)
LOW_FREQUENCY_PANELS = Absorber(
    name="low_frequency_panels",
    label="low-frequency panels",
    description="Low-frequency absorbers of thin plywood paneling",
    surface=Surface.WALLS,
    coefficients=(0.42, 0.21, 0.1, 0.08, 0.06, 0.06),
)
LOW_MID_CEILING = Absorber(
    name="low_mid_ceiling",
    label="metal strip ceiling",
    description="Metal strip ceiling backed by 20 mm acoustic tiles",
    surface=Surface.CEILING,
    coefficients=(0.59, 0.8, 0.82, 0.65, 0.27, 0.23),
)
CARPET_REMOVAL = Absorber(
    name="carpet_removal",
    label="carpet or similar removed",
    description="Existing carpet or other thin absorbers, removed or covered",
    surface=Surface.FLOOR,
    coefficients=tuple(-coefficient for coefficient in CARPET.coefficients),
)
POROUS_REMOVAL = Absorber(
    name="porous_removal",
    label="porous absorbers removed",
    description="Existing ceiling tiles or other thick porous absorbers, removed or covered",
    surface=Surface.CEILING,
    coefficients=tuple(-coefficient for coefficient in CEILING.coefficients),
)

ABSORBERS = (
    CEILING,
    PANELS,
    CURTAINS,
    CARPET,
    LOW_MID_CEILING,
    LOW_FREQUENCY_PANELS,
    CARPET_REMOVAL,
    POROUS_REMOVAL,
)
