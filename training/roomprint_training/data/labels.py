"""Ground truth of a microphone position, computed from its impulse response in torch."""

from functools import lru_cache

import numpy as np
import torch
from scipy import signal
from torch import Tensor, fft

from roomprint.acoustics.bands import BANDS_HZ
from roomprint.acoustics.sti import (
    MODULATION_FREQUENCIES_HZ,
    STI_BANDS_HZ,
    apply_noise_to_modulation_transfer,
    compute_modulation_transfer,
    compute_sti,
)
from roomprint.audio.stft import compute_power
from roomprint.estimation.features import SAMPLE_RATE_HZ

ONSET_THRESHOLD = 0.3  # of the peak magnitude
CLARITY_SPLIT_S, DIRECT_SPLIT_S = 0.05, 0.003
DRR_BAND_HZ = (300, 6000)
MAX_EDGE_HZ = 7900
BLOCK_LENGTH = SAMPLE_RATE_HZ // 1000
ENVELOPE_BLOCK_COUNT = 48
C50_LIMITS_DB, DRR_LIMITS_DB, SNR_LIMITS_DB = (-15, 35), (-25, 25), (-10, 55)

# The last axis of `compute_rir_labels`.
_TRANSFER_SHAPE = len(STI_BANDS_HZ), len(MODULATION_FREQUENCIES_HZ)
ENERGY_RATIOS = slice(0, len(BANDS_HZ) + 1)
ENVELOPE = slice(ENERGY_RATIOS.stop, ENERGY_RATIOS.stop + ENVELOPE_BLOCK_COUNT)
MODULATION_TRANSFER = slice(ENVELOPE.stop, ENVELOPE.stop + _TRANSFER_SHAPE[0] * _TRANSFER_SHAPE[1])
RIR_LABEL_COUNT = MODULATION_TRANSFER.stop


@lru_cache(maxsize=16)
def _build_filters(length: int, device: torch.device) -> Tensor:
    """Return (8, bins) responses of fourth-order Butterworth filters: the STI octaves and the DRR band."""
    edges_hz = [*((hz / 2**0.5, min(hz * 2**0.5, MAX_EDGE_HZ)) for hz in STI_BANDS_HZ), DRR_BAND_HZ]
    frequencies_hz = np.fft.rfftfreq(length, 1 / SAMPLE_RATE_HZ)
    sections = (signal.butter(4, edges, "band", fs=SAMPLE_RATE_HZ, output="sos") for edges in edges_hz)
    responses = [signal.freqz_sos(sos, frequencies_hz, fs=SAMPLE_RATE_HZ)[1] for sos in sections]
    return torch.from_numpy(np.array(responses, np.complex64)).to(device)


def _compute_band_energies(audio: Tensor) -> Tensor:
    """Return the (..., 8) energy of (..., channels, samples) `audio` in each filter."""
    gains = compute_power(_build_filters(audio.shape[-1], audio.device))
    return compute_power(fft.rfft(audio, norm="ortho")).sum(-2) @ gains.T + 1e-12


def compute_rir_labels(rirs: Tensor) -> Tensor:
    """Compute the labels that do not depend on the noise. The channels' energies are summed.

    Args:
        rirs: (..., channels, samples) float32 at `SAMPLE_RATE_HZ`, at least 100 ms long.

    Returns:
        (..., RIR_LABEL_COUNT): C50 per octave and DRR in dB (`ENERGY_RATIOS`), the standardized log
        energy per millisecond after the onset (`ENVELOPE`) and the `MODULATION_TRANSFER` matrix.
    """
    rirs = torch.nn.functional.pad(rirs, (0, -rirs.shape[-1] % 1024))
    length, magnitude = rirs.shape[-1], rirs.abs().amax(-2)
    onset = (magnitude > ONSET_THRESHOLD * magnitude.amax(-1, keepdim=True)).byte().argmax(-1, keepdim=True)
    since_onset = torch.arange(length, device=rirs.device) - onset

    def compute_ratios_db(split_s: float) -> Tensor:
        early = rirs * (since_onset < round(split_s * SAMPLE_RATE_HZ)).unsqueeze(-2)
        return 10 * (_compute_band_energies(early) / _compute_band_energies(rirs - early)).log10()

    c50_db = compute_ratios_db(CLARITY_SPLIT_S)[..., : len(BANDS_HZ)].clamp(*C50_LIMITS_DB)
    drr_db = compute_ratios_db(DIRECT_SPLIT_S)[..., -1:].clamp(*DRR_LIMITS_DB)

    filtered = fft.irfft(fft.rfft(rirs).unsqueeze(-2) * _build_filters(length, rirs.device), length)
    energy = filtered.square().sum(-3) + 1e-16
    blocks = energy[..., :-1, :].unflatten(-1, (-1, BLOCK_LENGTH)).sum(-1)
    transfer = compute_modulation_transfer(blocks, SAMPLE_RATE_HZ / BLOCK_LENGTH)

    early_index = onset + torch.arange(-4, ENVELOPE_BLOCK_COUNT * BLOCK_LENGTH - 4, device=rirs.device)
    wideband = energy[..., -1, :] / energy[..., -1, :].sum(-1, keepdim=True)
    early_blocks = wideband.gather(-1, early_index % length).unflatten(-1, (-1, BLOCK_LENGTH)).sum(-1)
    return torch.cat([c50_db, drr_db, (early_blocks + 3e-4).log() / 1.5 + 3.5, transfer.flatten(-2)], -1)


def compute_position_labels(rir_labels: Tensor, speech: Tensor, noise: Tensor) -> Tensor:
    """Compute the position parameters of recordings.

    Args:
        rir_labels: (..., RIR_LABEL_COUNT) from `compute_rir_labels`.
        speech: (..., channels, samples) reverberant speech, at its level while the talker is active.
        noise: (..., channels, samples) everything else in the recording.

    Returns:
        (..., 10) in the layout of `roomprint.estimation.position`.
    """
    transfer = rir_labels[..., MODULATION_TRANSFER].unflatten(-1, _TRANSFER_SHAPE)
    band_ratio = _compute_band_energies(speech[..., :1, :]) / _compute_band_energies(noise[..., :1, :])
    noisy_transfer = apply_noise_to_modulation_transfer(transfer, 10 * band_ratio[..., :-1].log10())
    speech_norm, noise_norm = (
        torch.linalg.vector_norm(part, dim=(-2, -1)) + 1e-12 for part in (speech, noise)
    )
    snr_db = (20 * (speech_norm / noise_norm).log10()).clamp(*SNR_LIMITS_DB)
    stis = compute_sti(torch.stack([transfer, noisy_transfer], -3))
    return torch.cat([rir_labels[..., ENERGY_RATIOS], stis, snr_db[..., None]], -1)
