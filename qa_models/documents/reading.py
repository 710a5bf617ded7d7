"""Finds the documents in a folder, and reads each by its format."""

import io
import logging
import os
import pathlib
import re
from collections.abc import Callable, Collection, Iterator
from typing import IO

from etils import epath

from qa_models.documents.contents import mark_contents
from qa_models.documents.document import Document, Part, assemble
from qa_models.documents.plain import find_blocks
from qa_models.errors import InputError
from tfrecords import files

logger = logging.getLogger(__name__)

MAX_BYTES = 256 << 20  # Of a file, once it is decompressed.
MAX_MARKUP_BYTES = 32 << 20  # Parsing takes far more memory than plain text does.
FORMATS = "text, Markdown, HTML, PDF or Word"

_MARKDOWN = (".md", ".markdown")
_HTML = (".html", ".htm", ".xhtml")
SUFFIXES = (".txt", ".text", ".rst", *_MARKDOWN, *_HTML, ".pdf", ".docx")
_HTML_OPENING = re.compile(rb"(?i)(?:\xef\xbb\xbf)?\s*<(!doctype html|html)\b")
_OTHER_FORMATS = {b"{\\rtf": "RTF", b"\xd0\xcf\x11\xe0": "an old or encrypted Office file"}

Paths = files.PathLike | Collection[files.PathLike]


def read_documents(path: Paths, encoding: str | None = None) -> list[Document]:
    """Reads files, and the documents in folders and their subfolders in order of their paths.

    In a folder, a file that is not a document or has no text is named in a warning and left out,
    as is a FIFO, or a symbolic link that leads out of the named directory or to a hidden file.
    Hidden files are not looked at. A lone such file, or a directory of nothing else, is an error.

    Args:
        path: One or several. A file that is reached twice is read once.
        encoding: That of text which is not UTF-8 and does not name its own. By default it is taken
            for Windows-1252, with a warning.
    """
    files.check_encoding(encoding)
    read = (read_found(*found, encoding) for found in find_files(path))
    if not (documents := [document for document in read if document]):
        raise nothing_in(path)
    return documents


def find_files(paths: Paths, skip: files.PathLike | None = None) -> list[tuple[epath.Path, bool]]:
    """Each file that may be a document, and whether it was named itself. `skip` is a folder."""
    seen = {os.path.realpath(skip)} if skip else set()
    found = []
    for root in map(epath.Path, list_paths(paths)):
        if not root.exists():
            raise FileNotFoundError(f"{root}: no such file or folder")
        found += [(file, file == root) for file in _walk(root, seen, root)]
    return found


def read_found(path: epath.Path, is_named: bool, encoding: str | None) -> Document | None:
    """One of `find_files`. A fault in one that was not named itself is only a warning."""
    try:
        with files.open_bytes(path) as stream:
            return parse_document(stream, str(path), encoding)
    except (OSError, InputError) as error:
        if is_named:
            raise
        logger.warning("Left out: %s", error)
        return None


def nothing_in(paths: Paths) -> InputError:
    return InputError(f"{', '.join(map(str, list_paths(paths)))} holds no readable {FORMATS} file")


def parse_document(
    stream: IO[bytes], name: str, encoding: str | None = None, warn: Callable = logger.warning
) -> Document:
    """A file's decompressed contents as a document. `warn` gets what may have been misread."""

    def note(message: str) -> None:
        warn(f"{name}: {message}")

    try:
        found = _parse(_read_all(stream), _suffix(name), encoding, note)
        if isinstance(found, str):
            text, blocks = found, find_blocks(found)
        else:
            text, blocks = assemble(mark_contents(found))
        if not blocks:
            raise InputError("it has no text")
    except InputError as error:
        raise InputError(f"{name}: {error}.") from error
    return Document(name, text, blocks)


def _parse(
    data: bytes, suffix: str, encoding: str | None, warn: Callable[[str], None]
) -> str | list[Part]:
    """Plain text, or the parts of any other format. A parser is imported when it is needed."""
    from qa_models.documents.html import declared_encoding, read_html

    for opening, kind in _OTHER_FORMATS.items():
        if data.startswith(opening):
            raise InputError(f"it is {kind}. Save it as {FORMATS} (.docx)")
    if data.startswith(b"%PDF-") or suffix == ".pdf":
        from qa_models.documents.pdf import read_pdf

        return read_pdf(data, warn)
    if suffix == ".docx" or (data.startswith(b"PK\x03\x04") and b"word/document" in data):
        from qa_models.documents.word import render_word

        return read_html(render_word(data, MAX_MARKUP_BYTES))
    is_html = suffix in _HTML or bool(_HTML_OPENING.match(data))
    if is_html or suffix in _MARKDOWN:
        _limit(len(data), MAX_MARKUP_BYTES)
    text, guess = files.decode_or_guess(data, (is_html and declared_encoding(data)) or encoding)
    if "\0" in text.rstrip("\0"):
        raise InputError(f"it is not {FORMATS}. Save it as one of them")
    if guess:
        warn(f"{guess}. If that is wrong, give its encoding (--encoding).")
    if is_html:
        return read_html(text)
    if suffix in _MARKDOWN:
        from qa_models.documents.markdown import render_markdown

        return read_html(render_markdown(text))
    return text


def _read_all(stream: IO[bytes]) -> bytes:
    whole = io.BytesIO()
    while piece := stream.read(1 << 20):
        whole.write(piece)
        _limit(whole.tell(), MAX_BYTES)
    return whole.getvalue()


def _limit(size: int, most: int) -> None:
    if size > most:
        raise InputError(f"it has over {most >> 20} MiB. Split it")


def _walk(path: epath.Path, seen: set[str], root: epath.Path) -> Iterator[epath.Path]:
    is_named = path == root
    real_path = os.path.realpath(path)
    if not is_named and os.path.islink(path):
        if not _is_visible_below(real_path, root):
            logger.warning("Left out: %s is a link to a hidden file, or out of %s", path, root)
            return
        # The walk reaches the target by its own path, which is the one that `include` must see.
        if path.is_dir() or (_suffix(real_path) in SUFFIXES and path.exists()):
            return
    if real_path in seen:
        return
    if path.is_dir():
        seen.add(real_path)
        try:
            children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        except OSError as error:
            logger.warning("Left out: %s", error)
            return
        for child in children:
            yield from _walk(child, seen, root)
    elif not is_named and _suffix(path.name) not in SUFFIXES:
        logger.warning("Left out: %s is not named as %s", path, FORMATS)
    elif not is_named and _is_special_file(path):  # Opening a FIFO would block.
        logger.warning("Left out: %s is not a regular file", path)
    else:
        seen.add(real_path)
        yield path


def _is_visible_below(real_path: str, root: epath.Path) -> bool:
    """Whether `real_path` is inside `root`, with no hidden component below that."""
    target, directory = pathlib.Path(real_path), os.path.realpath(root)
    if not target.is_relative_to(directory):
        return False
    return not any(part.startswith(".") for part in target.relative_to(directory).parts)


def _is_special_file(path: epath.Path) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def list_paths(paths: Paths) -> list[files.PathLike]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def _suffix(name: str) -> str:
    return os.path.splitext(name.lower().removesuffix(".gz"))[1]
