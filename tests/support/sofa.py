"""A synthetic SOFA file."""

import io

import h5py
import numpy as np

SOFA_DELAY_SAMPLES = 24  # interaural, for a lateral source at 16 kHz; twice that of a human head


def encode_sofa(convention="SimpleFreeFieldHRIR", position_type="spherical", **overrides):
    """Encode unit impulses for ahead, left, behind and right. An override of None omits the variable."""
    hrirs = np.zeros((4, 2, 32))
    hrirs[..., 4] = 1
    variables = {
        "IR": hrirs,
        "Delay": np.array([[0.5, 0.5], [0, 1], [0.5, 0.5], [1, 0]]) * SOFA_DELAY_SAMPLES,
        "SamplingRate": [16_000],
        "SourcePosition": [[azimuth_deg, 0, 1.5] for azimuth_deg in (0, 90, 180, 270)],
    } | overrides
    file = io.BytesIO()
    with h5py.File(file, "w") as sofa:
        sofa.attrs["SOFAConventions"] = convention
        for name, value in variables.items():
            if value is not None:
                sofa[name if name == "SourcePosition" else f"Data.{name}"] = value
        sofa["SourcePosition"].attrs["Type"] = position_type
    return file.getvalue()
