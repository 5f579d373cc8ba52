import pytest

from studio.errors import StudioError
from studio.runtime.text_files import read_text


def test_bytes_that_no_encoding_explains_are_refused_and_not_replaced(tmp_path, caplog):
    (path := tmp_path / "words.txt").write_bytes(bytes(range(1, 256)))
    with pytest.raises(StudioError, match="Save text as UTF-8"):
        read_text(path)
    assert not caplog.records
