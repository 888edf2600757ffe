import numpy as np

from roomprint.audio.decoding import AudioBuffer
from roomprint.cli import progress
from roomprint.services.progress import progress_callback, track_progress


def read_with_progress(label):
    token = progress_callback.set(progress.show_progress_bar)
    try:
        source = track_progress(AudioBuffer(np.ones((1, 48_000), np.float32), 16_000), label)
        return sum(block.shape[1] for block in source.iter_blocks())
    finally:
        progress_callback.reset(token)


def test_progress_bar_shows_file_name_verbatim(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "DISPLAY_DELAY_S", 0)
    assert read_with_progress("[red]a.wav") == 48_000
    output = capsys.readouterr()
    assert ("[red]a.wav" in output.err, "100%" in output.err, output.out) == (True, True, "")


def test_progress_bar_stays_hidden_for_short_pass(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setattr(progress, "DISPLAY_DELAY_S", 3600)
    read_with_progress("a.wav")
    assert capsys.readouterr().err == ""
