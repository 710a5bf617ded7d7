import pytest

from qa_models import read_documents


@pytest.fixture
def document_of(tmp_path):
    def document_of(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        [document] = read_documents(path, **options)
        assert document.path == str(path)
        return document

    return document_of


@pytest.fixture
def text_of(document_of):
    return lambda *args, **options: document_of(*args, **options).text


@pytest.fixture
def blocks_of(document_of):
    """Each block as its kind and its text."""

    def blocks_of(name, content):
        document = document_of(name, content)
        return [(block.kind, document.text[block.start : block.end]) for block in document.blocks]

    return blocks_of
