"""Reads and writes local and remote (`gs://`) files, and turns their bytes into text."""

import codecs
import contextlib
import gzip
import io
import json
import os
import pathlib
import re
import zlib
from collections.abc import Iterator
from typing import IO, Any

from etils import epath

from tfrecords.errors import InputError

PathLike = str | os.PathLike[str]

_GZIP_MAGIC = b"\x1f\x8b"
_BUFFER_BYTES = 1 << 16
_MARKS = dict.fromkeys([codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE], "utf-32")
_MARKS |= dict.fromkeys([codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE], "utf-16")
_STRAY = re.compile("[\udc80-\udcff]")  # How `surrogateescape` keeps a byte that it cannot decode.
_WINDOWS = {0xDC00 + byte: bytes([byte]).decode("cp1252", "replace") for byte in range(128, 256)}


class _Raw(io.RawIOBase):
    """Gives the `io` interface to a remote file, which has little more than `read` and `seek`."""

    def __init__(self, file: IO[Any]) -> None:
        self._file = file

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._file.seek(offset, whence)
        return self._file.tell()


@contextlib.contextmanager
def open_bytes(path: PathLike) -> Iterator[io.BufferedReader]:
    """Yields a stream of the file's contents, decompressed if they are gzipped."""
    if re.match(r"(?!gs:)\w\w+://", os.fspath(path)):
        raise InputError(f"{path}: only local files and gs:// can be read. Download it first.")
    location = epath.Path(path)
    if not location.exists():
        raise FileNotFoundError(f"{path}: no such file")
    if location.is_dir():
        raise IsADirectoryError(f"{path} is a folder, not a file")
    with (
        location.open("rb") as file,
        decompressed(io.BufferedReader(_Raw(file), _BUFFER_BYTES), path) as stream,
    ):
        yield stream


@contextlib.contextmanager
def decompressed(stream: "io.BufferedReader[Any]", name: PathLike) -> Iterator[io.BufferedReader]:
    """`stream`, or what it unzips to. Only what is read is inflated."""
    if not stream.peek().startswith(_GZIP_MAGIC):
        yield stream
        return
    try:
        with gzip.GzipFile(fileobj=stream, mode="rb") as unzipped:
            yield io.BufferedReader(unzipped, _BUFFER_BYTES)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{name}: the gzip data is cut short or damaged ({error})") from error


def write_atomically(path: epath.Path | pathlib.Path, data: bytes) -> None:
    """Leaves at `path` either what was there or all of `data`."""
    partial = path.with_name(path.name + ".partial")
    try:
        partial.write_bytes(data)
        partial.replace(os.fspath(path))
    finally:
        partial.unlink(missing_ok=True)


def decode(data: bytes) -> str:
    """Text from UTF-8, Windows-1252, or UTF-16 with a byte order mark."""
    return decode_or_guess(data)[0]


def decode_or_guess(data: bytes, encoding: str | None = None) -> tuple[str, str | None]:
    """The text, and what was guessed, if anything. `encoding` is for what is not UTF-8."""
    marked = next((name for mark, name in _MARKS.items() if data.startswith(mark)), None)
    is_wide = encoding is not None and (b"\0" in data or b"\x1b$" in data)  # Valid UTF-8 too.
    if not marked and not is_wide:
        text = data.decode("utf-8-sig", "surrogateescape")
        if text.isascii() or not (strays := _STRAY.subn("", text)[1]):
            return text, None
        others = len(text) - len(text.encode("ascii", "ignore")) - strays
        if others >= strays and encoding is None:
            return text.translate(_WINDOWS), "bytes that are not UTF-8 were read as Windows-1252"
    if name := marked or encoding:
        text = data.decode(name, "replace")
        return text, f"some of it is not {name}" if "\ufffd" in text else None
    escaped = data.removeprefix(codecs.BOM_UTF8).decode("ascii", "surrogateescape")
    return escaped.translate(_WINDOWS), "it is not UTF-8, and was read as Windows-1252"


def lines(stream: io.BufferedReader, name: str, encoding: str | None) -> Iterator[str]:
    """A file's lines with their ends, one at a time. Nothing is guessed."""
    encoding = encoding or json.detect_encoding(stream.peek())  # By a byte order mark, or UTF-8.
    text, number = io.TextIOWrapper(stream, encoding, "surrogateescape", newline=""), 0
    try:
        for number, line in enumerate(text, 1):
            if not line.isascii():
                line.encode()
            yield line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError as error:
        raise InputError(
            f"{name}, line {number}: this is not {encoding}. Give the file's encoding "
            "(--encoding), which for Excel's CSV is often cp1252, or save it as UTF-8."
        ) from error
    finally:
        if not stream.closed:
            text.detach()


def check_encoding(encoding: str | None) -> None:
    try:
        b"a".decode(encoding or "utf-8", "ignore")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Name one such as cp1251.") from None
