"""Selects the one or two channels of a recording that the network receives."""

import numpy as np

from roomprint.array_types import Floats

MIN_RELATIVE_CHANNEL_POWER = 10 ** (-25 / 10)  # head shadow attenuates an ear by less than 25 dB
MIN_COPY_CORRELATION = 0.9995
SAMPLE_STRIDE = 7  # over 2,000 samples per second estimate the powers well enough


def select_distinct_channels(audio: Floats) -> list[int]:
    """Select the strongest channel and the strongest other one that is neither dead nor a copy of it.

    Args:
        audio: Samples, (channels, samples).

    Returns:
        One or two channel indices, strongest first.
    """
    if len(audio) == 1:
        return [0]
    # The first difference removes DC and rumble, which correlate closely spaced microphones.
    differences = (audio[:, 1::SAMPLE_STRIDE] - audio[:, :-1:SAMPLE_STRIDE]).astype(float)
    products = differences @ differences.T
    powers = products.diagonal()
    first, *others = np.argsort(-powers, kind="stable").tolist()
    for other in others:
        is_copy = abs(products[first, other]) >= MIN_COPY_CORRELATION * np.sqrt(powers[first] * powers[other])
        if powers[other] > MIN_RELATIVE_CHANNEL_POWER * powers[first] and not is_copy:
            return [first, other]
    return [first]
