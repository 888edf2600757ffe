import pytest

from roomprint import InputError
from roomprint_training.data.corpus import Split, list_files
from support.corpus import write_speech_corpus


@pytest.mark.parametrize("test_file", ["2.flac", None])
def test_list_files_partitions_corpus(tmp_path, test_file):
    write_speech_corpus(tmp_path, 4, test_file)
    splits = [[path.name for path in list_files([tmp_path], split)] for split in Split]
    assert all(splits)
    assert sorted(name for names in splits for name in names) == ["0.flac", "1.flac", "2.flac", "3.flac"]


def test_list_files_reserves_marked_test_files(tmp_path):
    assert list_files([write_speech_corpus(tmp_path)], Split.TEST) == [tmp_path / "2.flac"]


def test_list_files_rejects_too_few_files(tmp_path):
    with pytest.raises(InputError, match=r"at least 3 .* got 2"):
        list_files([write_speech_corpus(tmp_path, 2, None)], Split.TRAIN)
