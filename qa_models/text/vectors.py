"""Word vectors from a GloVe file or from a pretrained backbone's token table."""

import contextlib
import gzip
import io
import zipfile
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from etils import epath

from qa_models.errors import InputError
from qa_models.text.characters import fold
from qa_models.text.vocabulary import Vocabulary

HASH_BUCKETS = 4096
PRESET_WIDTH = 300


def from_backbone(backbone: Any, size: int, width: int = PRESET_WIDTH) -> np.ndarray:
    """The first `size` token vectors: centred, cut to `width` by PCA, with unit mean square."""
    table = np.asarray(backbone.token_embedding.embeddings, np.float64)[:size]
    table -= table.mean(axis=0)
    _, directions = np.linalg.eigh(table.T @ table)
    table = table @ directions[:, ::-1][:, :width]
    return (table / table.std()).astype(np.float32)


def from_glove(path: epath.PathLike) -> tuple[Vocabulary, np.ndarray]:
    """Reads lines of a word and its numbers from a text file, plain, gzipped or in a zip.

    A zip with several files needs one named, as in `glove.6B.zip/glove.6B.100d.txt`. Words are
    looked up in lower case, so of "The" and "the" the first, more frequent one is kept.
    """
    vectors: dict[str, np.ndarray] = {}
    width = 0
    with _open(epath.Path(path)) as file:
        for number, line in enumerate(io.TextIOWrapper(file, "utf-8-sig", "replace"), start=1):
            fields = line.rstrip().replace("\t", " ").split(" ")
            is_header = number == 1 and len(fields) == 2 and all(map(str.isdigit, fields))
            if is_header or fields == [""]:  # word2vec and fastText files open with their size.
                continue
            width = width or len(fields) - 1
            try:
                vector = np.array(fields[-width:], np.float32)
            except ValueError:
                vector = np.array([np.nan])
            word = " ".join(fields[:-width])  # The larger GloVe files have words with spaces.
            if len(fields) <= width or not np.isfinite(vector).all() or _overfull(fields, width):
                expected = f"{width} numbers" if width else "its numbers"
                raise InputError(f"{path}, line {number}: expected a word and {expected}.")
            vectors.setdefault(word.lower() if word.isascii() else "".join(map(fold, word)), vector)
    if not vectors:
        raise InputError(f"{path} holds no word vectors.")
    table = np.stack(list(vectors.values()))
    hashed = np.random.default_rng(0).normal(0, table.std(), (HASH_BUCKETS, width))
    vocabulary = Vocabulary.build(list(vectors), buckets=HASH_BUCKETS)
    return vocabulary, np.concatenate([table, hashed], dtype=np.float32)


def _overfull(fields: list[str], width: int) -> bool:
    """Whether what would be the end of the word is one more decimal number."""
    last = fields[-width - 1]
    return (
        len(fields) > width + 1 and "." in last and last.lstrip("-").replace(".", "", 1).isdigit()
    )


@contextlib.contextmanager
def _open(path: epath.Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    inside_zip = path.parent.suffix == ".zip" and not path.parent.is_dir()
    source = path.parent if inside_zip else path
    try:
        with source.open("rb") as file:
            if source.suffix == ".zip":
                archive = zipfile.ZipFile(file)
                names = [n for n in archive.namelist() if not n.startswith("__MACOSX/")]
                names = [name for name in names if not name.endswith("/")]
                chosen = [name for name in names if not inside_zip or name == path.name]
                if len(chosen) != 1:
                    raise InputError(f"Name one file of {source}, as {source}/NAME: {names}.")
                yield archive.open(chosen[0])
            else:
                yield gzip.GzipFile(fileobj=file) if source.suffix == ".gz" else file
    except (zipfile.BadZipFile, gzip.BadGzipFile, EOFError) as error:
        raise InputError(f"{source} is damaged: {error}.") from error
