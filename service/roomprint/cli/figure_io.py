"""Saves Matplotlib figures."""

from pathlib import Path

from matplotlib.figure import Figure

from roomprint.errors import InputError
from roomprint.file_io import open_atomic_writer

RASTER_DPI = 130


def save_figure(figure: Figure, path: Path) -> None:
    """Write a figure atomically.

    Args:
        figure: The figure.
        path: The output file. Its suffix selects the format.

    Raises:
        InputError: If Matplotlib does not support the suffix.
    """
    image_format = path.suffix[1:].lower()
    if image_format not in figure.canvas.get_supported_filetypes():
        raise InputError(f"The suffix of {path} is not an image format. Use .png, .pdf or .svg.")
    with open_atomic_writer(path) as file:
        figure.savefig(file, format=image_format, dpi=RASTER_DPI)
