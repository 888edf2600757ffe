"""The network architectures, by name."""

from enum import StrEnum

from roomprint_training.estimator.networks.base import Network
from roomprint_training.estimator.networks.decay import DecayNetwork
from roomprint_training.estimator.networks.echo import EchoNetwork
from roomprint_training.estimator.networks.paper import PaperNetwork


class Architecture(StrEnum):
    """The values of `--architecture`."""

    ECHO = "echo"
    DECAY = "decay"
    PAPER = "paper"
    PAPER_MONO = "paper-mono"

    def build_network(self) -> Network:
        """Return a randomly initialized network."""
        if self is Architecture.ECHO:
            return EchoNetwork()
        if self is Architecture.DECAY:
            return DecayNetwork()
        return PaperNetwork(uses_both_channels=self is Architecture.PAPER)
