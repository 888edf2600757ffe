"""Formats evaluation results as Markdown tables."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from roomprint.acoustics.bands import BANDS_HZ, MID_BANDS
from roomprint.estimation.parameterization import ABSORPTION, RT60, SURFACE, VOLUME
from roomprint.estimation.position import C50, DRR, SNR, STI, STI_WITH_NOISE
from roomprint_training.evaluation.metrics import EvaluationResult, Scores

RT60_RANGE_EDGES_S = (0, 0.4, 0.8, 2, np.inf)
# Title, index and decimals.
POSITION_COLUMNS: tuple[tuple[str, slice | int, int], ...] = (
    ("STI", STI, 3),
    ("STI with noise", STI_WITH_NOISE, 3),
    ("C50 at 500-1k, dB", MID_BANDS, 2),
    ("C50 in all bands, dB", C50, 2),
    ("DRR, dB", DRR, 2),
    ("SNR, dB", SNR, 2),
)
INTRODUCTION = """\
An error is the mean of |ln(estimate / truth)|, a bias is its signed mean, and a factor is e to the power
of the error. Coverage is the fraction of 90% intervals that contain the truth. Each site counts once, and
is scored with a calibration that was fitted without it. The constant is the median of the other sites."""

Row = Mapping[str, str | float]


def _format_number(value: float) -> str:
    return f"{value:.3f}" if np.isfinite(value) else ""


def _format_table(title: str, rows: Sequence[Row]) -> str:
    """Return a Markdown section, without the columns that are NaN throughout."""
    names = [
        name for name in rows[0] if any(isinstance(row[name], str) or np.isfinite(row[name]) for row in rows)
    ]
    cells = [
        [value if isinstance(value := row[name], str) else _format_number(value) for name in names]
        for row in rows
    ]
    lines = (f"| {' | '.join(line)} |" for line in [names, ["---"] * len(names), *cells])
    return f"## {title}\n\n" + "\n".join(lines)


def _format_with_coverage(value: float, coverage: float, digits: int = 3) -> str | float:
    return f"{value:.{digits}f} ({coverage:.0%})" if np.isfinite(value) else np.nan


def _build_rt60_row(scores: Scores) -> Row:
    return {
        "Error, 500-1k": scores.compute_error(MID_BANDS),
        "Constant": scores.compute_constant_error(MID_BANDS),
        "Bias": scores.compute_bias(MID_BANDS),
        "Error, all bands": scores.compute_error(RT60),
        "Coverage": scores.compute_coverage(RT60),
        "Half-width": scores.compute_half_width(RT60),
    }


def _build_band_row(scores: Scores) -> Row:
    return {
        f"{frequency_hz} Hz": _format_with_coverage(scores.compute_error(band), scores.compute_coverage(band))
        for band, frequency_hz in enumerate(BANDS_HZ)
    }


def _build_range_row(scores: Scores) -> Row:
    row, rt60_s = {}, np.exp(scores.truth)
    for low_s, high_s in pairwise(RT60_RANGE_EDGES_S):
        part = replace(scores, truth=np.where((low_s <= rt60_s) & (rt60_s < high_s), scores.truth, np.nan))
        name = f"{low_s:g}-{high_s:g} s" if np.isfinite(high_s) else f"Over {low_s:g} s"
        row[name] = _format_with_coverage(part.compute_bias(MID_BANDS), part.compute_coverage(MID_BANDS))
    return row


def _build_size_row(scores: Scores) -> Row:
    row = {}
    for name, index in (("Volume", VOLUME), ("Surface", SURFACE)):
        row[f"{name} factor"] = np.exp(scores.compute_error(index))
        row[f"{name}, RT60 only"] = np.exp(scores.compute_rt60_regression_error(index))
        row[f"{name}, constant"] = np.exp(scores.compute_constant_error(index))
        row[f"{name} coverage"] = scores.compute_coverage(index)
        row[f"{name} interval factor"] = np.exp(scores.compute_half_width(index))
    return row | {
        "Absorption error": scores.compute_error(ABSORPTION),
        "Absorption, constant": scores.compute_constant_error(ABSORPTION),
        "Absorption coverage": scores.compute_coverage(ABSORPTION),
    }


def _build_position_rows(results: Sequence[EvaluationResult]) -> Iterator[Row]:
    for result in results:
        row: dict[str, str | float] = {"Condition": result.predictions.condition}
        for title, index, digits in POSITION_COLUMNS:
            scores = result.position_scores
            cell = _format_with_coverage(scores.compute_error(index), scores.compute_coverage(index), digits)
            constant = scores.compute_constant_error(index)
            row[title] = f"{cell} / {constant:.{digits}f}" if isinstance(cell, str) else cell
        yield row


def _build_notice_rows(results: Sequence[EvaluationResult]) -> Iterator[Row]:
    counts = [Counter(code for codes in r.predictions.notice_codes.flat for code in codes) for r in results]
    for result, counter in zip(results, counts, strict=True):
        is_accepted = result.predictions.is_accepted
        yield {
            "Condition": result.predictions.condition,
            "Rejected": float(1 - is_accepted.mean()),
            **{f"`{code}`": counter[code] / is_accepted.size for code in sorted(set[str]().union(*counts))},
        }


def format_report(results: Sequence[EvaluationResult]) -> str:
    """Format the errors, coverage and notices of each condition.

    Args:
        results: The results of each condition.

    Returns:
        A Markdown document.
    """
    room_tables = {
        "RT60": _build_rt60_row,
        "RT60 error (coverage) by octave": _build_band_row,
        "RT60 bias (coverage) at 500-1k by true RT60": _build_range_row,
        "Size and absorption": _build_size_row,
    }
    sections = [INTRODUCTION]
    for title, build_row in room_tables.items():
        rows = [
            {"Condition": result.predictions.condition, "Recordings": str(count), **build_row(scores)}
            for result in results
            for count, scores in result.room_scores.items()
        ]
        sections.append(_format_table(title, rows))
    if any(np.isfinite(result.position_scores.errors).any() for result in results):
        title = "Position: mean absolute error (coverage) / the constant's error"
        sections.append(_format_table(title, list(_build_position_rows(results))))
    sections.append(
        _format_table("Fraction of recordings with each notice", list(_build_notice_rows(results)))
    )
    return "\n\n".join(sections) + "\n"
