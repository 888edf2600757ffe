"""The options of a separator or enhancer training run."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True, kw_only=True)
class RunConfig:
    """The data and the schedule of one run.

    Attributes:
        speech_directories: Dry speech.
        noise_directories: Background noise.
        checkpoint_path: Written every minute. If it exists, the run resumes from it.
        start_from: A checkpoint whose weights initialize a new run.
        minutes: The training time.
        batch_size: Recordings per step.
        validation_size: The number of held-out recordings on which the result is scored.
        worker_count: The number of processes that simulate data.
        seed: Seeds the weights and the data.
    """

    speech_directories: tuple[Path, ...]
    noise_directories: tuple[Path, ...]
    checkpoint_path: Path
    start_from: Path | None
    minutes: float
    batch_size: int
    validation_size: int
    worker_count: int
    seed: int

    def build_recipe(self, network_name: str) -> dict[str, Any]:
        """Return the options that must be equal for a checkpoint to be resumed."""
        return {
            "network": network_name,
            "minutes": self.minutes,
            "batch_size": self.batch_size,
            "seed": self.seed,
        }
