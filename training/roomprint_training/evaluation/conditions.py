"""The recording conditions that a model is calibrated and evaluated in."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Condition:
    """How recordings are synthesized from a room's impulse responses."""

    duration_s: int = 3
    snr_range_db: tuple[float, float] = (25, 50)
    recording_count: int = 5  # per room
    effect: str = "none"  # a key of `effects.EFFECTS`
    talker_count: int = 1  # simultaneous, each at another position
    has_pauses: bool = False  # three seconds of every six are silent
    has_far_end: bool = False  # every second turn comes from another room, over a loudspeaker

    @property
    def changes_decays(self) -> bool:
        """Whether the decays in the recording are not the room's own."""
        return self.has_far_end or self.effect in ("gain-control", "suppression")

    @property
    def changes_snr(self) -> bool:
        """Whether the SNR of the speech in the recording differs from the one it was mixed at."""
        return self.has_pauses or self.effect in ("telephone", "gain-control", "suppression")


# The keys are command-line values and seed the recordings.
CONDITIONS = {
    "quiet": Condition(recording_count=20),
    "noisy": Condition(snr_range_db=(10, 20), recording_count=10),
    "very-noisy": Condition(snr_range_db=(0, 10)),
    "12s": Condition(duration_s=12, snr_range_db=(20, 40)),
    "60s": Condition(duration_s=60, snr_range_db=(20, 40), recording_count=1),
    "600s": Condition(duration_s=600, snr_range_db=(20, 40), recording_count=1),
    "mono": Condition(effect="mono"),
    "telephone": Condition(effect="telephone"),
    "opus": Condition(effect="opus"),
    "mono-opus": Condition(effect="mono-opus"),
    "clipped": Condition(effect="clipping"),
    "gain-control": Condition(effect="gain-control"),
    "suppression": Condition(snr_range_db=(15, 30), effect="suppression"),
    "pauses": Condition(duration_s=12, snr_range_db=(20, 40), recording_count=2, has_pauses=True),
    "two-talkers": Condition(talker_count=2),
    "far-end": Condition(duration_s=60, snr_range_db=(20, 40), recording_count=1, has_far_end=True),
}
# `600s` takes longer than all the others together.
DEFAULT_CONDITIONS = tuple(name for name in CONDITIONS if name != "600s")
