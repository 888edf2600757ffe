"""Progress bars on the terminal."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

DISPLAY_DELAY_S = 1.0  # shorter passes draw nothing, and do not import Rich


def _start_bar(stack: ExitStack, label: str, total_s: float | None) -> Callable[[float], None]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

    progress = Progress(
        TextColumn("{task.description}", markup=False),  # a file name is not markup
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task_id = stack.enter_context(progress).add_task(label, total=total_s)
    return lambda completed_s: progress.update(task_id, completed=completed_s)


@contextmanager
def show_progress_bar(label: str, total_s: float | None) -> Iterator[Callable[[float], None]]:
    """Draw a bar on standard error once a pass has run for `DISPLAY_DELAY_S`.

    Args:
        label: Text to the left of the bar.
        total_s: Expected duration of the audio, or None if it is unknown.

    Yields:
        A function that advances the bar by a duration in seconds.
    """
    display_time_s, completed_s = time.monotonic() + DISPLAY_DELAY_S, 0.0
    update_bar = None
    with ExitStack() as stack:

        def advance(duration_s: float) -> None:
            nonlocal completed_s, update_bar
            completed_s += duration_s
            if time.monotonic() >= display_time_s:
                update_bar = update_bar or _start_bar(stack, label, total_s)
                update_bar(completed_s)

        yield advance
