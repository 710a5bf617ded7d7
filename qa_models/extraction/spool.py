"""The fields that a job has found so far, kept beside its output so that it can resume.

job.json      the format version, and what makes the job this job
fields.jsonl  a line for each chunk of rows
"""

import contextlib
import json
import pathlib
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

import filelock

from qa_models.errors import InputError
from qa_models.extraction.fields import Row

FORMAT_VERSION = 1
_JOB, _FIELDS, _LOCK = "job.json", "fields.jsonl", "job.lock"


class Spool:
    """Made by `open_spool`.

    Attributes:
        folder: Where it lies. A job may keep more there.
        count: The rows that it holds.
    """

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder, self._path, self.count = folder, folder / _FIELDS, 0
        with self._path.open("a+b") as file:
            file.seek(0)
            whole = 0
            for line in file:
                if line.endswith(b"\n"):
                    whole, self.count = whole + len(line), self.count + len(json.loads(line))
            file.truncate(whole)  # A kill may have cut the last line.

    def add(self, rows: list[Row]) -> None:
        with self._path.open("a") as file:
            file.write(json.dumps(rows) + "\n")
        self.count += len(rows)

    def __iter__(self) -> Iterator[Row]:
        with self._path.open("rb") as file:
            for line in file:
                yield from json.loads(line)


@contextlib.contextmanager
def open_spool(folder: pathlib.Path, job: Mapping[str, Any]) -> Iterator[Spool]:
    """Starts or resumes `job`. The folder goes at the end, unless it has unfinished work."""
    job = json.loads(json.dumps({"format_version": FORMAT_VERSION, **job}))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(folder / _LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise FileExistsError(f"Another job is at work in {folder}.") from None
    with lock:
        if not (folder / _FIELDS).exists():
            if any(path.name not in (_JOB, _LOCK) for path in folder.iterdir()):
                raise FileExistsError(f"{folder} holds other files. Choose another output.")
            (folder / _JOB).write_text(json.dumps(job))
        earlier = json.loads((folder / _JOB).read_bytes())
        if changed := [name for name in job if job[name] != earlier.get(name)]:
            raise InputError(
                f"{folder} holds an unfinished job whose {changed[0].replace('_', ' ')} was not "
                "the same. Repeat that job, delete the folder or choose another output."
            )
        spool, is_finished = Spool(folder), False
        try:
            yield spool
            is_finished = True
        finally:
            if is_finished or not (spool.count or any(map(pathlib.Path.is_dir, folder.iterdir()))):
                shutil.rmtree(folder, ignore_errors=True)
