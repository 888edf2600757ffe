"""Enumerations of the assessment. They import no numeric library, so that the CLI starts fast."""

from enum import StrEnum


class Use(StrEnum):
    """What a room is used for, which selects the standard."""

    CLASSROOM = "classroom"
    MEETING = "meeting"
    CONFERENCING = "conferencing"
    TEACHING = "teaching"
    INCLUSIVE = "inclusive"
    LECTURE = "lecture"
    MUSIC = "music"
    SPORT = "sport"
    LISTENING = "listening"


class Material(StrEnum):
    """Identifies a treatment option by its main material."""

    CEILING = "ceiling"
    PANELS = "panels"
    CURTAINS = "curtains"
    CARPET = "carpet"
    COMBINATION = "combination"


class Verdict(StrEnum):
    """The result of comparing an interval with a limit."""

    PASS = "pass"
    FAIL = "fail"
    UNCERTAIN = "uncertain"


class Action(StrEnum):
    """The machine-readable form of an assessment's next step."""

    CHECK_SIZE = "check_size"
    CHECK_RECORDINGS = "check_recordings"
    GIVE_DIMENSIONS = "give_dimensions"
    RECORD_SPEECH = "record_speech"
    RECORD_CLAPS = "record_claps"
    RECORD_SWEEPS = "record_sweeps"
    MEASURE_NOISE = "measure_noise"
    ADD_ABSORPTION = "add_absorption"
    REMOVE_ABSORPTION = "remove_absorption"
    REDUCE_NOISE = "reduce_noise"


class CriterionName(StrEnum):
    """An aspect of a room's acoustics that a standard can limit."""

    REVERBERATION = "reverberation"
    BACKGROUND_NOISE = "background_noise"
    SOUND_INSULATION = "sound_insulation"


class Rating(StrEnum):
    """The qualification scale of the speech transmission index, in ascending order."""

    BAD = "bad"
    POOR = "poor"
    FAIR = "fair"
    GOOD = "good"
    EXCELLENT = "excellent"
