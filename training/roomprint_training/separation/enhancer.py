"""Trains the speech enhancement network on recordings that are synthesized on the training device."""

from collections import deque
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from roomprint.array_types import Floats
from roomprint.audio.stft import compute_padded_stft, compute_power
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.separation import enhancement
from roomprint.separation.frames import HOPS_PER_FRAME
from roomprint_training.data.corpus import Split
from roomprint_training.data.prefetch import Prefetcher
from roomprint_training.engine.checkpoint import resume_checkpoint
from roomprint_training.engine.loop import Schedule, TrainingTask, run_training_loop
from roomprint_training.engine.optimizers import build_muon_optimizers
from roomprint_training.engine.precision import run_with_autocast, select_device
from roomprint_training.separation.config import RunConfig
from roomprint_training.separation.export import export_unet
from roomprint_training.separation.mixtures import (
    EARLY_SAMPLE_COUNT,
    RoomRanges,
    load_signals,
    sample_room_rirs,
)
from roomprint_training.separation.network import ENHANCEMENT_CONFIG, UNet

FFT_LENGTH, RIR_LENGTH = 2**17, 2**14
SAMPLE_COUNT = 6 * SAMPLE_RATE_HZ
TRAINED_FRAME_COUNT = 192  # WPE sees the whole recording, and the network a part of it
# On a CPU, WPE costs more than a step. Each recording is then used several times, in smaller crops.
CPU_REUSE_COUNT, CPU_BUFFER_SIZE, CPU_FRAME_COUNT = 8, 64, 80
TARGET_SAMPLE_COUNT = 800  # the target keeps 50 ms after the direct sound
ROOM_RANGES = RoomRanges(rt60_s=(0.12, 1.3), distance_m=(0.35, 3.0))
ROOMS_PER_SHARD, MAX_ROOM_COUNT = 16, 2048  # a room takes 512 kB
LEARNING_RATE, WEIGHT_DECAY = 2e-3, 0.02
MAX_SNR_DB = 30  # the loss ignores errors below this
COMPRESSION_EXPONENT, COMPRESSED_LOSS_WEIGHT = 0.3, 0.5  # weights the quiet bands that carry intelligibility


class Batch(NamedTuple):
    """Every tensor starts with the batch axis and ends in (bins, frames)."""

    features: Tensor
    estimates: Tensor
    target: Tensor

    def sample_crop(self, bin_count: int, frame_count: int) -> "Batch":
        """Return the lowest `bin_count` bins of `frame_count` consecutive frames at a random offset."""
        start = int(torch.randint(self.target.shape[-1] - frame_count, ()))
        return Batch(*(tensor[..., :bin_count, start : start + frame_count].contiguous() for tensor in self))


def simulate_shard(seed: int, index: int) -> Floats:
    """Return (rooms, 4, 2, RIR_LENGTH): two head positions of a talker, then two of a noise source."""
    rng = np.random.default_rng([seed, index])
    shard = np.zeros((ROOMS_PER_SHARD, 4, 2, RIR_LENGTH), np.float32)
    for room in shard:
        talker_rirs, noise_rirs = sample_room_rirs(rng, 2, 2, ROOM_RANGES)
        for padded, rir in zip(room, talker_rirs + noise_rirs, strict=True):
            padded[:, : rir.shape[1]] = rir[:, :RIR_LENGTH]
    return shard


def _normalize_power(audio: Tensor) -> Tensor:
    return audio / (audio.square().mean((-2, -1), keepdim=True).sqrt() + 1e-9)


@dataclass
class RecordingSynthesizer:
    """Makes noisy, reverberant recordings of one talker. All tensors are on the training device."""

    speech: Tensor  # all voices, concatenated
    noise: Tensor
    rirs: Tensor  # (rooms, 4, 2, RIR_LENGTH)

    def synthesize_batch(self, size: int) -> Batch:
        """Return the network's inputs and the target for `size` new recordings."""
        device = self.rirs.device
        times = torch.arange(FFT_LENGTH - RIR_LENGTH, device=device)
        frequencies = torch.linspace(0, 1, FFT_LENGTH // 2 + 1, device=device)

        def sample_uniform(low: float, high: float) -> Tensor:
            return low + (high - low) * torch.rand(size, 1, 1, device=device)

        def sample_flag(probability: float) -> Tensor:
            return sample_uniform(0, 1) < probability

        def sample_excerpts(signal: Tensor, channel_count: int) -> Tensor:
            starts = torch.randint(len(signal), (size, channel_count, 1), device=device)
            return signal[(starts + times) % len(signal)]

        def sample_equalizer(spread_db: float) -> Tensor:
            orders = torch.arange(1, 6, device=device)
            amplitudes = torch.randn(size, 1, 5, device=device) * spread_db / orders
            return 10 ** (amplitudes @ torch.cos(torch.pi * orders[:, None] * frequencies.sqrt()) / 20)

        def convolve_sources(sources: Tensor, rirs: Tensor, equalizer: Tensor) -> Tensor:
            """Map (size, sources, samples) through (size, sources, 2, taps) to (size, 2, SAMPLE_COUNT)."""
            spectra = torch.fft.rfft(sources, FFT_LENGTH)[:, :, None] * torch.fft.rfft(rirs, FFT_LENGTH)
            return torch.fft.irfft(spectra.sum(1) * equalizer)[..., RIR_LENGTH : RIR_LENGTH + SAMPLE_COUNT]

        rirs = self.rirs[torch.randint(len(self.rirs), (size,), device=device)]
        taps = times[:RIR_LENGTH]
        magnitudes = rirs[:, :2, :1].abs()
        onsets = (magnitudes > 0.3 * magnitudes.amax(-1, keepdim=True)).byte().argmax(-1, keepdim=True)
        is_early = taps < onsets + TARGET_SAMPLE_COUNT
        late_gain = torch.where(sample_flag(0.15), sample_uniform(0, 1) ** 2, 1)[..., None]
        talker_rirs = rirs[:, :2] * torch.where(is_early, 1, late_gain)
        pause_start = sample_uniform(0, 2 * len(times))
        is_paused = (times > pause_start) & (times < pause_start + sample_uniform(0, len(times) / 2))
        dry = sample_excerpts(self.speech, 1) * ~is_paused
        has_moved = (times > sample_uniform(0, len(times))) & sample_flag(0.3)
        dry = torch.cat([dry * ~has_moved, dry * has_moved], 1)
        passband = torch.where(sample_flag(0.1) & (frequencies > sample_uniform(0.43, 0.9)), 1e-4, 1)
        equalizer = sample_equalizer(3) * passband
        reverberant = convolve_sources(dry, talker_rirs, equalizer)
        scale = ~sample_flag(0.02) / (reverberant.square().mean((1, 2), keepdim=True).sqrt() + 1e-9)
        target = convolve_sources(dry, (talker_rirs * is_early)[:, :, :1], equalizer)

        is_directional = sample_flag(0.35)
        noise = sample_excerpts(self.noise, 2)
        noise = torch.where(sample_flag(0.2), torch.randn_like(noise), noise)
        noise[:, 1:] *= ~is_directional
        noise_rirs = rirs[:, 2:] * (is_directional[..., None] | (taps > EARLY_SAMPLE_COUNT))
        background = _normalize_power(convolve_sources(noise, noise_rirs, sample_equalizer(7) * passband))
        snr_db = torch.where(sample_flag(0.7), sample_uniform(0, 25), sample_uniform(25, 60))
        audio = reverberant * scale + background * 10 ** (-snr_db / 20)
        audio += torch.randn_like(audio) * 10 ** (-sample_uniform(25, 90) / 20)
        audio[:, 1:] *= ~sample_flag(0.15)  # mono

        signals = torch.cat([audio, target * scale], 1) / audio[:, :1].std(-1, keepdim=True)
        spectra = compute_padded_stft(signals, 2 * enhancement.BIN_COUNT, HOPS_PER_FRAME).mT[:, :, :-1]
        return Batch(*enhancement.compute_inputs(spectra[:, :2]), spectra[:, 2])


def build_synthesizer(
    config: RunConfig, split: Split, rirs: Floats, device: torch.device
) -> RecordingSynthesizer:
    """Return a synthesizer on `device` with the voices of `split` and `rirs` from `simulate_shard`."""
    voices, noises = load_signals(config.speech_directories, config.noise_directories, split)
    arrays = np.concatenate(voices), np.concatenate(noises or [np.zeros(1)]), rirs
    return RecordingSynthesizer(
        *(torch.tensor(array, dtype=torch.float32, device=device) for array in arrays)
    )


def _compute_error_db(error_power: Tensor, target_power: Tensor, input_power: Tensor) -> Tensor:
    """Return the mean ratio of error to target. The input's power stands in for a silent target's."""
    error, target, floor = (power.mean((1, 2)) for power in (error_power, target_power, 0.03 * input_power))
    return 10 * torch.log10(error / (target + floor + 1e-9) + 10 ** (-MAX_SNR_DB / 10)).mean()


def _predict_speech(network: UNet, batch: Batch) -> Tensor:
    features = batch.features.contiguous(memory_format=torch.channels_last)
    return enhancement.combine_estimates(batch.estimates, run_with_autocast(network, features))


def _compute_loss(network: UNet, batch: Batch) -> Tensor:
    speech = _predict_speech(network, batch)
    powers = [compute_power(spectra) for spectra in (speech, batch.target, batch.estimates[:, 0])]
    actual, expected, unprocessed = ((power + 1e-6) ** (COMPRESSION_EXPONENT / 2) for power in powers)
    compressed_db = _compute_error_db((actual - expected) ** 2, expected**2, unprocessed**2)
    error_db = _compute_error_db(compute_power(speech - batch.target), *powers[1:])
    return error_db + COMPRESSED_LOSS_WEIGHT * compressed_db


def _measure_gain_db(network: UNet, batches: list[Batch]) -> float:
    """Return the reduction of the error relative to WPE alone."""
    gains_db = []
    for batch in batches:
        unprocessed = batch.estimates[:, 0]
        powers = compute_power(batch.target), compute_power(unprocessed)
        before, after = (
            _compute_error_db(compute_power(speech - batch.target), *powers)
            for speech in (unprocessed, _predict_speech(network, batch))
        )
        gains_db.append(float(before - after))
    return float(np.mean(gains_db))


def train_enhancer(config: RunConfig, path: Path) -> float:
    """Train the enhancement network, or resume its run, and export it.

    Args:
        config: The data and the schedule.
        path: The ONNX file.

    Returns:
        The reduction of the error relative to WPE alone, in dB, on held-out voices and rooms.
    """
    checkpoint = resume_checkpoint(config.checkpoint_path, config.build_recipe("enhancer"), config.start_from)
    torch.manual_seed(config.seed)
    device = select_device()
    network = UNet(ENHANCEMENT_CONFIG).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    if checkpoint.weights:
        network.load_state_dict(checkpoint.weights)

    validation = build_synthesizer(config, Split.VALIDATION, simulate_shard(config.seed, 0), device)
    validation_batches = [validation.synthesize_batch(1) for _ in range(config.validation_size)]
    torch.manual_seed(config.seed + checkpoint.step + 1)
    with closing(
        Prefetcher(partial(simulate_shard, config.seed), checkpoint.next_lot + 1, config.worker_count)
    ) as shards:
        synthesizer = build_synthesizer(config, Split.TRAIN, shards.take(), device)

        steps_per_shard = ROOMS_PER_SHARD * (1 if device.type == "cuda" else CPU_REUSE_COUNT)
        recordings: deque[Batch] = deque(maxlen=CPU_BUFFER_SIZE)

        def load_batch() -> Batch:
            if checkpoint.step % steps_per_shard == 0 and shards.is_ready():
                shard = torch.from_numpy(shards.take()).to(device)
                synthesizer.rirs = torch.cat([shard, synthesizer.rirs[: MAX_ROOM_COUNT - len(shard)]])
                checkpoint.next_lot += 1
            if device.type == "cuda":
                batch = synthesizer.synthesize_batch(config.batch_size)
                return batch.sample_crop(enhancement.BIN_COUNT, TRAINED_FRAME_COUNT)
            if checkpoint.step % CPU_REUSE_COUNT == 0 or not recordings:
                recordings.append(synthesizer.synthesize_batch(1))
            bin_count = enhancement.BIN_COUNT // (2 if checkpoint.step % 3 else 1)
            indices = torch.randint(len(recordings), (config.batch_size,)).tolist()
            crops = [recordings[index].sample_crop(bin_count, CPU_FRAME_COUNT) for index in indices]
            return Batch(*map(torch.cat, zip(*crops, strict=True)))

        task = TrainingTask(
            network,
            build_muon_optimizers(network, LEARNING_RATE, WEIGHT_DECAY),
            load_batch,
            partial(_compute_loss, network),
            lambda: f"{_measure_gain_db(network, validation_batches):.2f} dB better than WPE",
        )
        run_training_loop(task, Schedule(minutes=config.minutes), checkpoint, config.checkpoint_path)
    with torch.no_grad():
        gain_db = _measure_gain_db(network, validation_batches)
    features = validation_batches[0].features
    export_unet(network, enhancement.INPUT_NAME, enhancement.FEATURE_VERSION, features, path)
    return gain_db
