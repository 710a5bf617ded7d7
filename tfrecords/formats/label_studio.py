"""Label Studio's JSON export of its Question Answering template."""

import re
from typing import Any

from tfrecords.entry import Entry, Label, logger
from tfrecords.errors import InputError
from tfrecords.formats import flat
from tfrecords.formats.answers import marked
from tfrecords.formats.json_values import objects

_ADDRESS = re.compile(r"(?:[a-z][\w-]+://|/data/(?:upload|local-files)/)\S+")


def from_task(task: dict[str, Any], where: str, renames: flat.Renames) -> Entry:
    """One task, with the spans that its annotators marked.

    A skipped annotation says nothing, and a model's `predictions` are not labels. A question is
    unanswerable only if annotations were submitted and none of them marks anything.
    """
    entry = flat.from_row(task["data"], where, renames)
    if entry.id is None:
        entry.id = task.get("id")
    if isinstance(entry.context, str) and _ADDRESS.fullmatch(entry.context):
        raise InputError(
            f"{where}: the task holds only the address of its text, {entry.context!r:.80}. "
            "Put the text itself in that field."
        )
    key = "annotations" if "annotations" in task else "completions"  # Its name before version 1.
    if key not in task:
        return entry
    submitted = [
        annotation
        for annotation in objects(task, key, where)
        if not (annotation.get("was_cancelled") or annotation.get("skipped"))
    ]
    results = [result for item in submitted for result in objects(item, "result", where)]
    labels = [label for result in results if (label := marked(result.get("value"), entry.context))]
    if submitted and not results:
        logger.warning("%s: submitted with nothing marked, so taken as unanswerable", where)
        entry.labels = []
    else:
        entry.labels = labels or [Label("")]
    return entry
