"""Decides what reaches stderr: our progress and warnings, but not TensorFlow's start-up notices."""

import contextlib
import logging
import os
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

_PACKAGES = ("launch", "qa_models", "tfrecords")
_NOTICE = re.compile(
    rb"I\d{4} |WARNING: All log messages before absl::InitializeLog|INFO: Created TensorFlow Lite"
)
_LITERT_MODULE = "qa_models.litert.interpreter_pool"
_STDERR = 2
# A terminal would obey control characters, and UTF-8 cannot hold half a surrogate pair.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """`text` on one line, for a terminal."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", re.sub(r"\s+", " ", text))


def sanitize_lines(text: str) -> str:
    """`text` for a terminal, with its line breaks and indentation."""
    lines = re.split(r"\r\n|[\n\r\f\v]", text.expandtabs(4))
    return "\n".join(_UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", line) for line in lines)


class _PlainFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return plain(super().formatMessage(record))


@contextlib.contextmanager
def progress_only(unless: bool = False) -> Iterator[None]:
    """Prints the project's log, and unless told otherwise keeps TensorFlow's native one quiet.

    TensorFlow's failures still arrive, as exceptions. A `TF_CPP_MIN_LOG_LEVEL` that the user has
    set stands.
    """
    with contextlib.ExitStack() as undo:
        handler = logging.StreamHandler()
        handler.setFormatter(_PlainFormatter())
        for logger in map(logging.getLogger, _PACKAGES):
            undo.callback(logger.removeHandler, handler)
            undo.callback(logger.setLevel, logger.level)
            undo.callback(setattr, logger, "propagate", logger.propagate)
            logger.addHandler(handler)
            logger.setLevel(logging.INFO)
            logger.propagate = False  # absl puts a second handler on the root logger.
        if not unless and os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") != "0":
            for finder in (_QuietTensorFlow(), _QuietLiteRt()):
                sys.meta_path.insert(0, finder)
                undo.callback(sys.meta_path.remove, finder)
        yield


class _QuietTensorFlow:
    """Filters stderr while `import tensorflow` runs, whenever a verb first needs it.

    The oneDNN notice is written from C++ at import and ignores `TF_CPP_MIN_LOG_LEVEL`.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "tensorflow" else None
        if spec and spec.loader:
            execute = _without_notices()(spec.loader.exec_module)
            spec.loader.exec_module = execute  # type: ignore[method-assign]
        return spec


class _QuietLiteRt:
    """Triggers LiteRT's one-time XNNPACK notice behind the filter, when a verb first needs it."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == _LITERT_MODULE else None
        if spec and spec.loader:
            execute_module = spec.loader.exec_module

            def execute_and_initialize(module: ModuleType) -> None:
                execute_module(module)
                with _without_notices():
                    module.initialize_runtime()

            spec.loader.exec_module = execute_and_initialize  # type: ignore[method-assign]
        return spec


@contextlib.contextmanager
def _without_notices() -> Iterator[None]:
    """Holds back all that is written to stderr, then passes on the lines that are not notices."""
    with tempfile.TemporaryFile() as held, open(os.dup(_STDERR), "wb") as real:
        sys.stderr.flush()
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(real.fileno(), _STDERR)
            held.seek(0)
            real.writelines(line for line in held if not _NOTICE.match(line))
