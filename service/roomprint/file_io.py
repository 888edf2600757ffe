"""Output files: overwrite protection and atomic replacement."""

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from roomprint.errors import InputError


def prepare_output_path(path: Path, force: bool, inputs: Iterable[Path] = ()) -> Path:
    """Create the parent directory of an output file.

    Args:
        path: The output file.
        force: Whether an existing file may be overwritten.
        inputs: The files that the command reads. They are never overwritten.

    Returns:
        `path`.

    Raises:
        InputError: If `path` is a directory or one of `inputs`, or if it exists and `force` is false.
    """
    if path.is_dir():
        raise InputError(f"{path} is a directory. The output path must name a file.")
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input, which would be lost. Choose another output path.")
    if path.exists() and not force:
        raise InputError(f"{path} exists. Choose another output path, or pass --force to overwrite it.")
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def replace_atomically(path: Path) -> Iterator[Path]:
    """Replace a file only if the `with` block that writes its successor completes.

    Args:
        path: The destination. Its parent directory must exist.

    Yields:
        A unique temporary path with the same name and file system, for the block to write and validate.
    """
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".roomprint-") as temporary_directory:
        temporary_path = Path(temporary_directory, path.name)
        yield temporary_path
        with temporary_path.open("r+b") as file:
            os.fsync(file.fileno())  # otherwise a power failure can leave an empty file at `path`
        temporary_path.replace(path)


@contextmanager
def open_atomic_writer(path: Path) -> Iterator[BinaryIO]:
    """Open a temporary file that replaces `path` if the `with` block completes.

    Args:
        path: The destination. Its parent directory must exist.

    Yields:
        The temporary file, open for binary reading and writing.
    """
    with replace_atomically(path) as temporary_path, temporary_path.open("w+b") as file:
        yield file
