import pytest

from tf_seqops import Vocabulary


@pytest.fixture
def read(tmp_path):
    def from_content(content, name="tokens.txt", **settings):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return Vocabulary.from_file(tmp_path / name, **settings)

    return from_content
