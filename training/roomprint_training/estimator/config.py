"""The options of an estimator's training run."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TrainingConfig:
    """The options that determine the result. The field names are stored in checkpoints and models.

    Attributes:
        architecture: A value of `Architecture`.
        preset: A value of `Preset`.
        steps: Length of the run, unless `minutes` is set.
        minutes: Training time.
        batch_rooms: Rooms per step.
        pool_rooms: Rooms kept on the training device.
        reuse: Steps per synthesized batch, since synthesis costs more than a step.
        seed: Seeds the weights and the data.
        rate_scale: Multiplies the network's learning rate.
    """

    architecture: str
    preset: str
    steps: int
    minutes: float | None
    batch_rooms: int
    pool_rooms: int
    reuse: int
    seed: int
    rate_scale: float = 1
