import gzip
import zipfile

import numpy as np
import pytest

from qa_models.hub.backbones import load_backbone
from qa_models.text.vectors import HASH_BUCKETS, from_backbone, from_glove

LINES = "The 0.1 0.2 0.3\nthe 9 9 9\n. . . 1 2 3\ncafé -1 0 1e-2\n"
VECTORS = [[0.1, 0.2, 0.3], [1, 2, 3], [-1, 0, 0.01]]


def write_zip(path, files):
    with zipfile.ZipFile(path, "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return path


@pytest.mark.parametrize("form", ["text", "windows", "header", "gzip", "zip", "member"])
def test_glove_files(tmp_path, form):
    path = tmp_path / "vectors.txt"
    if form == "gzip":
        (path := tmp_path / "vectors.gz").write_bytes(gzip.compress(LINES.encode()))
    elif form == "zip":
        path = write_zip(tmp_path / "v.zip", {"a.txt": LINES, "__MACOSX/._a.txt": ""})
    elif form == "member":
        path = write_zip(tmp_path / "v.zip", {"a.txt": "x 1", "b.txt": LINES}) / "b.txt"
    else:
        windows = "\ufeff" + LINES.replace("\n", " \r\n") + "\r\n"
        text = {"text": LINES, "windows": windows, "header": "4 3\n" + LINES}[form]
        path.write_bytes(text.encode())
    vocabulary, table = from_glove(path)
    assert vocabulary.tokens == ["the", ". . .", "cafe"]
    assert table.shape == (vocabulary.size, 3) == (3 + HASH_BUCKETS, 3)
    np.testing.assert_allclose(table[:3], VECTORS)


@pytest.mark.parametrize("line", ["b 0.1", "b 0.1 x", "b 0.1 nan", "b 0.1 0.2 0.3"])
def test_a_bad_line_is_named(tmp_path, line):
    (tmp_path / "v.txt").write_text(f"a 0.1 0.2\n{line}\n")
    with pytest.raises(ValueError, match="line 2: expected a word and 2 numbers"):
        from_glove(tmp_path / "v.txt")


def test_a_zip_of_several_files_asks_which(tmp_path):
    with pytest.raises(ValueError, match="a.txt.*b.txt"):
        from_glove(write_zip(tmp_path / "v.zip", {"a.txt": LINES, "b.txt": LINES}))


def test_a_token_table_is_centred_and_cut_to_its_main_directions(tiny_backbone, tiny_vocabulary):
    backbone, vocabulary, _ = load_backbone(tiny_backbone)
    table = from_backbone(backbone, vocabulary.size, width=4)
    assert vocabulary.tokens == tiny_vocabulary.tokens
    assert table.shape == (vocabulary.size, 4)
    np.testing.assert_allclose(table.mean(axis=0), 0, atol=1e-5)
    assert (np.diff(table.var(axis=0)) < 0).all()
