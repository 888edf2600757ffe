"""Scores models by the protocol of Srivastava et al. (2021), and prints the tables of docs/paper.md.

Models are scored without their calibration, as the paper's are. The first is also scored on one channel.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from roomprint.acoustics.bands import BANDS_HZ
from roomprint.acoustics.decay import measure_rt60_s
from roomprint.array_types import Floats
from roomprint.estimation.features import SAMPLE_RATE_HZ
from roomprint.estimation.gaussian import GaussianLikelihood, combine_likelihoods, compute_posterior
from roomprint.estimation.model import Model
from roomprint.estimation.parameterization import (
    ABSORPTION,
    PARAMETER_COUNT,
    RT60,
    SURFACE,
    VOLUME,
    build_linear_map,
    from_log_parameters,
)
from roomprint_training.data.corpus import Split, load_split
from roomprint_training.data.microphone_sampling import Equipment
from roomprint_training.data.position_sampling import sample_paper_position
from roomprint_training.data.pyroomacoustics_backend import trace_rirs
from roomprint_training.data.room_sampling import sample_paper_room
from roomprint_training.evaluation.conditions import Condition
from roomprint_training.evaluation.rir_dataset import LabeledRoom, load_measured_rooms
from roomprint_training.evaluation.synthesis import RoomSynthesizer, SourceSignals

POSITION_COUNT = 5
RT60_RANGE_S = (0.2, 3.2)  # the paper's
CONDITION = Condition(snr_range_db=(25, 55))
MEASURED_GROUP_COUNT = 6  # groups of five recordings per measured room
COLUMNS = {"Absorption": ABSORPTION, "RT60, s": RT60, "Surface, m²": SURFACE, "Volume, m³": VOLUME}
UNINFORMATIVE_VARIANCE = 1e6  # stands in for a rejected recording


@dataclass(frozen=True)
class Candidate:
    """A model, and the channels that it gets."""

    name: str
    model: Model
    channel_indices: tuple[int, int] = (0, -1)


@dataclass(frozen=True)
class Result:
    """One model's (groups, POSITION_COUNT, 14) likelihoods."""

    candidate: Candidate
    likelihood: GaussianLikelihood

    def estimate_parameters(self, count: int, uses_equation_5: bool = False) -> Floats:
        """Return (groups, estimates, 14) room parameters from every cyclic run of `count` positions."""
        index = (np.arange(POSITION_COUNT)[:, None] + np.arange(count)) % POSITION_COUNT
        likelihood = GaussianLikelihood(*(part[:, index] for part in self.likelihood))
        if uses_equation_5:  # weights each recording's posterior by its precision
            mean, variance = compute_posterior(self.candidate.model.prior, likelihood)
            latent = np.average(mean, axis=-2, weights=1 / variance)
        else:
            latent = compute_posterior(self.candidate.model.prior, combine_likelihoods(likelihood)).mean
        matrix, offset = build_linear_map()
        return from_log_parameters(latent @ matrix.T + offset)


def simulate_rooms(count: int, rng: np.random.Generator) -> list[LabeledRoom]:
    rooms: list[LabeledRoom] = []
    while len(rooms) < count:
        room = sample_paper_room(rng)
        positions = [sample_paper_position(rng, room, Equipment()) for _ in range(POSITION_COUNT)]
        rirs = trace_rirs(room, positions, SAMPLE_RATE_HZ, rng)
        rt60_s = np.median([measure_rt60_s(rir[0], SAMPLE_RATE_HZ) for rir in rirs], axis=0)
        if RT60_RANGE_S[0] <= rt60_s.min() and rt60_s.max() <= RT60_RANGE_S[1]:
            parameters = np.r_[rt60_s, room.mean_absorption[: len(BANDS_HZ)], room.surface_m2, room.volume_m3]
            rooms.append(LabeledRoom(str(len(rooms)), rirs, parameters))
    return rooms


def predict_rooms(
    candidates: list[Candidate], rooms: list[LabeledRoom], speech: list[Floats], rng: np.random.Generator
) -> list[Result]:
    tables = np.zeros((len(candidates), 3, len(rooms), POSITION_COUNT, PARAMETER_COUNT))
    tables[:, 1] = UNINFORMATIVE_VARIANCE
    for room_index, room in enumerate(rooms):
        synthesizer = RoomSynthesizer(room.rirs, SourceSignals(speech, []), rng)
        for index in range(POSITION_COUNT):
            audio = synthesizer.synthesize_recording(
                CONDITION, index % len(room.rirs), room.rirs[0], rng
            ).audio
            for table, candidate in zip(tables, candidates, strict=True):
                if prediction := candidate.model.predict_segment(audio[list(candidate.channel_indices)]):
                    table[:, room_index, index] = prediction.likelihood
    return [
        Result(candidate, GaussianLikelihood(*table))
        for candidate, table in zip(candidates, tables, strict=True)
    ]


def format_cells(values: Floats) -> list[str]:
    """Average (..., 14) values within each column."""
    known = [part[np.isfinite(part)] for part in (values[..., index] for index in COLUMNS.values())]
    return [f"{part.mean():.{3 if part.mean() < 2 else 1}f}" if part.size else "" for part in known]


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")


def print_errors(title: str, results: list[Result], truth: Floats) -> None:
    rows = [
        [
            result.candidate.name,
            label,
            *format_cells(abs(result.estimate_parameters(count, is_plain) - truth[:, None])),
        ]
        for result in results
        for label, count, is_plain in (
            ("1", 1, False),
            ("5, equation 5", 5, True),
            ("5, our fusion", 5, False),
        )
    ]
    print_table(title, ["Model", "Positions", *COLUMNS], rows)


def print_band_errors(results: list[Result], truth: Floats) -> None:
    rows = []
    for result in results:
        single, fused = (
            abs(result.estimate_parameters(n, True) - truth[:, None]).mean((0, 1)) for n in (1, 5)
        )
        for name in ("Absorption", "RT60, s"):
            pairs = zip(single[COLUMNS[name]], fused[COLUMNS[name]], strict=True)
            rows.append(
                [result.candidate.name, name, *(f"{first:.3f}, {second:.3f}" for first, second in pairs)]
            )
    print_table(
        "Errors per octave from 1 and 5 positions", ["Model", "", *(f"{hz} Hz" for hz in BANDS_HZ)], rows
    )


def print_deviations(results: list[Result], room_count: int) -> None:
    rows = []
    for result in results:
        for count in (1, 5):
            estimates = result.estimate_parameters(count, True).reshape(room_count, -1, PARAMETER_COUNT)
            rows.append([result.candidate.name, str(count), *format_cells(estimates.std(axis=1))])
    print_table("Standard deviation within a measured room", ["Model", "Positions", *COLUMNS], rows)


def save_plot(results: list[Result], truth: Floats, path: Path) -> None:
    figure, counts = Figure(figsize=(11, 3.6), layout="constrained"), range(1, POSITION_COUNT + 1)
    for axes, (name, index) in zip(figure.subplots(1, len(COLUMNS)), COLUMNS.items(), strict=True):
        for result in results:
            plain, fused = (
                [
                    abs(result.estimate_parameters(n, is_plain) - truth[:, None])[..., index].mean()
                    for n in counts
                ]
                for is_plain in (True, False)
            )
            [line] = axes.plot(
                counts, plain, "o-", markersize=3, label=f"{result.candidate.name}, equation 5"
            )
            axes.plot(
                counts, fused, "--", color=line.get_color(), label=f"{result.candidate.name}, our fusion"
            )
        axes.axhline(abs(truth - np.median(truth, 0))[:, index].mean(), color="gray", label="constant")
        axes.set(title=name, xlabel="positions", xticks=counts, ylim=(0, None))
    figure.supylabel("mean absolute error", fontsize="medium")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, fontsize="small")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="ONNX files, which are labeled by their names")
    parser.add_argument("--speech", type=Path, required=True, help="its test split is used")
    parser.add_argument("--rooms", type=Path, help="measured rooms with a rooms.json, such as dEchorate's")
    parser.add_argument("--room-count", type=int, default=200, help="simulated rooms")
    parser.add_argument("--plot", type=Path, help="writes the errors against the number of positions")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    candidates = [Candidate(path.stem, Model(path)) for path in args.models]
    candidates.append(Candidate(f"{candidates[0].name}, mono", candidates[0].model, (0, 0)))
    speech, rng = load_split([args.speech], Split.TEST), np.random.default_rng(args.seed)

    rooms = simulate_rooms(args.room_count, rng)
    results = predict_rooms(candidates, rooms, speech, rng)
    truth = np.array([room.parameters for room in rooms])
    print_errors("Mean absolute errors in simulated rooms", results, truth)
    print(f"| constant | | {' | '.join(format_cells(abs(truth - np.median(truth, 0))))} |")
    print_band_errors(results, truth)
    if args.plot:
        save_plot(results, truth, args.plot)
    if args.rooms:
        measured = load_measured_rooms(args.rooms)
        groups = [room for room in measured for _ in range(MEASURED_GROUP_COUNT)]
        results = predict_rooms(candidates, groups, speech, rng)
        truth = np.array([room.parameters for room in groups])
        truth[:, :2] = np.nan  # the paper scores 500 Hz to 4 kHz in measured rooms
        print_errors("Mean absolute errors in measured rooms", results, truth)
        print_deviations(results, len(measured))


if __name__ == "__main__":
    main()
