"""Expands the directories among a command's recordings."""

from collections.abc import Iterable
from pathlib import Path

from roomprint.errors import InputError


def _list_directory(directory: Path) -> list[Path]:
    files = sorted(path for path in directory.iterdir() if path.is_file() and not path.name.startswith("."))
    if not files:
        raise InputError(f"{directory}: The directory has no files. Put the recordings directly in it.")
    return files


def list_recordings(paths: Iterable[Path]) -> list[Path]:
    """Replace each directory by the files directly in it, except hidden ones.

    Args:
        paths: Files and directories. A directory without files raises `InputError`.

    Returns:
        The files. Those of a directory are sorted by name.
    """
    return [file for path in paths for file in (_list_directory(path) if path.is_dir() else [path])]
