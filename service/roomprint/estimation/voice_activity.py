"""Decides whether a window contains speech, from the estimator and from Silero VAD.

The two err on different audio. The estimator keeps reverberant and noisy speech, but accepts some music
and traffic. Silero VAD rejects those, but also much reverberant telephone speech, and takes 2 ms per second.
So the more confident the estimator is, the less voice activity Silero VAD has to find.
"""

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from roomprint.array_types import Floats
from roomprint.estimation.model import SegmentPrediction
from roomprint.onnx_session import get_bundled_model_path, open_session

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

HOP_LENGTH, FRAME_LENGTH, STATE_SHAPE = 512, 576, (1, 1, 128)  # of Silero VAD at 16 kHz
INPUT_GAIN = 0.7
EXTRA_FRAME_COUNT = 2  # per call, beyond the fewest that could confirm speech
# The mean voice probability must reach exp(-speech_logit / LOGIT_SCALE): 37% at a logit of 2, 8% at 5.
LOGIT_SCALE = 2
CERTAIN_LOGIT = 6  # from here on, Silero VAD does not run
# A model without position outputs was not trained against music and typing, and is certain of them too.
MAX_UNRELIABLE_LOGIT = 4.5


@cache
def _load_session() -> "InferenceSession":
    return open_session(get_bundled_model_path("voice_activity.onnx"))


def confirm_speech(channel: Floats, prediction: SegmentPrediction) -> bool:
    """Check a window that the estimator classified as speech.

    Args:
        channel: The strongest channel in float32 at 16 kHz, with a peak of about 1, (samples,).
        prediction: The estimator's output for the window.

    Returns:
        Whether the window has as much voice activity as the estimator's confidence requires.
    """
    logit = (
        prediction.speech_logit if prediction.position else min(prediction.speech_logit, MAX_UNRELIABLE_LOGIT)
    )
    if logit >= CERTAIN_LOGIT:
        return True
    frames = np.lib.stride_tricks.sliding_window_view(channel, FRAME_LENGTH)[::HOP_LENGTH]
    missing_sum = len(frames) * math.exp(-logit / LOGIT_SCALE)
    # Start at the peak and stop early: in most speech, the first few frames suffice.
    indices = np.roll(np.arange(len(frames)), 2 - int(channel.argmax()) // HOP_LENGTH)
    hidden = cell = np.zeros(STATE_SHAPE, np.float32)
    while 0 < missing_sum <= len(indices):
        batch, indices = np.split(indices, [math.ceil(missing_sum) + EXTRA_FRAME_COUNT])
        inputs = {"input": frames[batch] * np.float32(INPUT_GAIN), "h": hidden, "c": cell}
        probabilities, hidden, cell = _load_session().run(["speech_probs", "hn", "cn"], inputs)
        missing_sum -= float(probabilities.sum())
    return missing_sum <= 0
