"""Notices about how a room's observations relate to each other."""

from roomprint.notices import Notice

OTHER_ROOM = Notice(
    "other_room",
    "A recording does not match the others and is excluded. If it is from another room, delete it. "
    "If the room has changed, keep it and add more: three recordings establish a change.",
)
DISAGREEMENT = Notice(
    "disagreement",
    "The recordings match different rooms, so the intervals span them all. "
    "Delete the wrong ones, or add more.",
)
ROOM_CHANGED = Notice(
    "room_changed",
    "The room's reverberation has changed. The estimate uses only the recordings since the change, "
    "and the history keeps the earlier ones.",
)
BEFORE_CHANGE = Notice(
    "before_change", "The recording predates a change of the room, so it counts only in the history."
)
NEAR_DUPLICATE = Notice(
    "near_duplicate", "A recording is a trimmed or re-encoded copy of another. Together they count once."
)
SAME_POSITION = Notice(
    "same_position",
    "Recordings from the same position add little. Move the source or the microphone between recordings.",
)
