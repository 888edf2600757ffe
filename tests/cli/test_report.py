import pytest
from typer.testing import CliRunner

from roomprint.cli.app import app
from roomprint.errors import InputError
from support.audio import EXAMPLES


def run_report(output_path, *options):
    arguments = ["report", str(EXAMPLES / "classroom-1.opus"), "--out", str(output_path), *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_report_writes_the_verdict_without_the_local_directory(tmp_path):
    run_report(tmp_path / "a.html", "--name", "Büro", "--use", "classroom", "--background-noise-dba", "42")
    document = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert all(phrase in document for phrase in ("Büro", "42 dB(A) is above the limit", "classroom-1.opus"))
    assert str(EXAMPLES) not in document


def test_report_keeps_an_existing_file(tmp_path):
    (tmp_path / "a.html").write_text("previous")
    with pytest.raises(InputError, match="--force"):
        run_report(tmp_path / "a.html")
    assert (tmp_path / "a.html").read_text() == "previous"


def test_report_rejects_another_format(tmp_path):
    with pytest.raises(InputError, match=r"must end in \.html"):
        run_report(tmp_path / "a.pdf")
