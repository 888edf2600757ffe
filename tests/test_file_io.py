import pytest

from roomprint.errors import InputError
from roomprint.file_io import open_atomic_writer, prepare_output_path


@pytest.fixture
def existing_path(tmp_path):
    (path := tmp_path / "a.wav").write_bytes(b"old")
    return path


def test_prepare_output_path_rejects_existing_file_without_force(existing_path):
    with pytest.raises(InputError, match="--force"):
        prepare_output_path(existing_path, force=False)


def test_prepare_output_path_rejects_input_under_another_name(existing_path):
    (link_path := existing_path.with_name("link.wav")).symlink_to(existing_path)
    with pytest.raises(InputError, match="also an input"):
        prepare_output_path(existing_path, force=True, inputs=[link_path])


def test_prepare_output_path_rejects_directory(tmp_path):
    with pytest.raises(InputError, match="directory"):
        prepare_output_path(tmp_path, force=True)


def test_atomic_writer_replaces_file_on_success(existing_path):
    with open_atomic_writer(existing_path) as file:
        file.write(b"new")
    assert [path.read_bytes() for path in existing_path.parent.iterdir()] == [b"new"]


def test_atomic_writer_keeps_file_on_failure(existing_path):
    def write_and_fail():
        with open_atomic_writer(existing_path) as file:
            file.write(b"new")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_and_fail()
    assert [path.read_bytes() for path in existing_path.parent.iterdir()] == [b"old"]
