"""An exported estimator: an ONNX network and its metadata."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ValidationError

from roomprint.array_types import Floats
from roomprint.errors import ModelError
from roomprint.estimation import features
from roomprint.estimation.calibration import Calibration, PerParameter
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint.onnx_session import get_bundled_model_path, open_session

METADATA_KEY = "roomprint"


class Metadata(BaseModel, frozen=True, extra="forbid"):
    """Stored as JSON in the ONNX file. The field names are its keys."""

    version: str
    feature_set: str
    feature_settings: dict[str, int]
    prior_mean: PerParameter
    prior_variance: PerParameter
    calibration: Calibration = Calibration()
    training: dict[str, Any] = {}


class SegmentPrediction(NamedTuple):
    """The network's uncalibrated output for one segment.

    Attributes:
        likelihood: Of the 14 latent parameters.
        is_processed: Whether noise suppression, gain control or a gate changed the decays.
        position: Posterior of the 10 position parameters, if the network predicts them.
        speech_logit: Log odds that the segment contains speech.
    """

    likelihood: GaussianLikelihood
    is_processed: bool
    position: DiagonalGaussian | None
    speech_logit: float


class Model:
    """A loaded estimator, which several threads may use concurrently.

    Attributes:
        path: The ONNX file.
        metadata: Its version, features, prior and calibration.
        prior: Of the 14 latent parameters.
    """

    def __init__(self, path: Path | None = None) -> None:
        """Load a model.

        Args:
            path: An ONNX file. The default is the bundled model.

        Raises:
            ModelError: If the file is not an estimator, or expects features that this version lacks.
        """
        self.path = path or get_bundled_model_path("roomprint.onnx")
        self._session = open_session(self.path)
        try:
            stored = self._session.get_modelmeta().custom_metadata_map[METADATA_KEY]
            self.metadata = Metadata.model_validate_json(stored)
        except (KeyError, ValidationError) as error:
            raise ModelError(
                f"{self.path} was not made by `roomprint-train export`, or by a newer version of it."
            ) from error
        feature_set, settings = self.metadata.feature_set, self.metadata.feature_settings
        if settings != features.SETTINGS or feature_set not in features.FEATURE_SETS:
            raise ModelError(
                f"{self.path} expects feature_set={feature_set!r} with {settings}, but this version computes "
                f"{list(features.FEATURE_SETS)} with {features.SETTINGS}. Train it again with this version."
            )
        self.prior = DiagonalGaussian(
            np.array(self.metadata.prior_mean), np.array(self.metadata.prior_variance)
        )
        self._input_names = [node.name for node in self._session.get_inputs()]

    def predict_segment(self, segment: Floats) -> SegmentPrediction | None:
        """Run the network.

        Args:
            segment: (2, samples) float32 audio at `SAMPLE_RATE_HZ`, at least one second long.

        Returns:
            The prediction, or None if the segment contains no speech.
        """
        inputs = features.FEATURE_SETS[self.metadata.feature_set](segment[None])
        outputs = self._session.run(None, {name: inputs[name] for name in self._input_names})
        likelihood, (speech_logit, processed_logit), *position = (
            output[0].astype(float) for output in outputs
        )
        if not speech_logit > 0:
            return None
        return SegmentPrediction(
            GaussianLikelihood(*likelihood),
            bool(processed_logit > 0),
            DiagonalGaussian(*position[0]) if position else None,
            float(speech_logit),
        )
