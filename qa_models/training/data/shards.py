"""Training data as TFRecords on disk, dealt into shards that are read one at a time.

A shard is made of blocks of neighbouring records, from all over every source. Neighbours share
their context, which is then tokenised once, and their article, which gives hard negatives.
"""

import functools
import hashlib
import itertools
import math
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from etils import epath

from qa_models.errors import InputError
from qa_models.progress import say
from qa_models.training.data import sources
from qa_models.training.data.holdout import hold_out
from qa_models.training.fingerprints import fingerprint
from tfrecords import Example, records, splits

SHARD_CHARACTERS = 12_000_000
_TAUGHT_SHARE = 1 / 8  # Of that with a teacher, who labels a whole shard before its first step.
_BLOCKS_IN_A_SHARD = 32
_IDS_TO_NAME = 5

# All that memory holds of a question outside its shard's turn.
FACTS = np.dtype(
    [
        *((name, np.uint32) for name in ("characters", "question_bytes", "question", "title")),
        ("context", np.uint64),
        *((name, bool) for name in ("labelled", "scorable", "has_answer", "title_is_held_out")),
    ]
)


class _Block(NamedTuple):
    folder: epath.Path
    weight: float
    origin: int  # The index in `facts` of the folder's first record.
    rows: slice  # In `facts`.


class Shards:
    """Checks every question in one pass, and chooses those to train on and those to score.

    Args:
        train: The weighted sources. Any but prepared records are written as such into `work`.
        dev: The questions to score. If None, `held_out` of `train` are set aside.
        held_out: A share.
        has_teacher: Whether a question without a label can be learnt from.
        work: An empty folder that lasts as long as this object is used.

    Attributes:
        facts: One of `FACTS` for each question.
        is_trained: Flags for those that are trained on.
        own: The facts of those, less any that are replayed.
        dev: The questions to score.
        fingerprint: A hash of the sources and their weights, without ids or paths.
    """

    def __init__(
        self,
        train: Sequence[tuple[sources.Data, float]],
        dev: sources.Data | None,
        held_out: float,
        has_teacher: bool,
        work: epath.Path,
    ) -> None:
        digest, self._work = hashlib.sha256(), work
        self._characters = round(SHARD_CHARACTERS * (_TAUGHT_SHARE if has_teacher else 1))
        self._wholes: list[_Block] = []
        self.facts = np.zeros(0, FACTS)
        for data, weight in train:
            digest.update(repr(float(weight)).encode())
            self._add(data, weight, digest)
        if not len(self.facts):
            raise InputError("There are no training questions.")
        self.fingerprint = digest.hexdigest()[:24]
        self._deal(np.ones(len(self.facts), bool))

        is_held, unit = hold_out(self.facts, held_out if dev is None else 0)
        if dev is not None:
            given = list(sources.iterate(dev))
            self.dev = [example for example in given if example.scorable]
            _report_left_out((e for e in given if not e.scorable), len(self.dev), len(given), "dev")
        else:
            self.dev = list(self.where(is_held & self.facts["scorable"]))
            if self.dev:
                say(f"Holding out {len(self.dev)} questions, by {unit}, to score on.")
        self._deal(~is_held & (self.facts["labelled"] | has_teacher))
        left_out = self.where(~is_held & ~self.is_trained)
        _report_left_out(left_out, self.is_trained.sum(), np.sum(~is_held), "training")
        self.own = self.facts[self.is_trained]
        if np.all(self.own["labelled"] & ~self.own["has_answer"]):
            raise InputError(
                f"All {len(self.own)} training questions are unanswerable, so a reader could only "
                "learn to say nothing. Add questions that have an answer."
            )

    def replay(self, examples: Sequence[Example], ratio: float, epochs: int) -> None:
        """Has an epoch show `ratio` of `examples` for each own question, but each at most once."""
        wanted = ratio * sum(w.weight * self.is_trained[w.rows].sum() for w in self._wholes)
        examples = examples[: math.ceil(wanted * epochs)]
        self._add(examples, min(wanted / len(examples), 1.0), hashlib.sha256())
        self._deal(np.concatenate([self.is_trained, np.ones(len(examples), bool)]))

    def __len__(self) -> int:
        return len(self._shards)

    def read(self, index: int) -> tuple[list[Example], np.ndarray]:
        """A shard's questions, and the weight of each."""
        blocks = self._shards[index]
        counts = [self.is_trained[block.rows].sum() for block in blocks]
        weights = np.repeat([block.weight for block in blocks], counts)
        return list(self.where(self.is_trained, blocks)), weights

    def where(self, flags: np.ndarray, blocks: Sequence[_Block] | None = None) -> Iterator[Example]:
        """The questions whose `flags` are true, in order."""
        for folder, _, origin, rows in self._blocks if blocks is None else blocks:
            if len(wanted := rows.start + np.flatnonzero(flags[rows])):
                start, stop = int(wanted[0]), int(wanted[-1]) + 1
                examples = records.read_range(folder, start - origin, stop - origin)
                yield from itertools.compress(examples, flags[start:stop])

    def _add(self, data: sources.Data, weight: float, digest: "hashlib._Hash") -> None:
        folder, origin = (
            _as_records(data, self._work / f"records-{len(self._wholes)}"),
            len(self.facts),
        )
        facts = np.fromiter(_survey(records.read(folder), digest), FACTS)
        self.facts = np.concatenate([self.facts, facts])
        self._wholes.append(_Block(folder, weight, origin, slice(origin, len(self.facts))))

    def _deal(self, is_trained: np.ndarray) -> None:
        self.is_trained = is_trained
        count = -(-int(self.facts["characters"].sum()) // self._characters)
        self._blocks = [block for whole in self._wholes for block in self._cut(whole, count)]
        used = [block for block in self._blocks if is_trained[block.rows].any()]
        self._shards = [used[first::count] for first in range(min(count, len(used)))]

    def _cut(self, whole: _Block, shards: int) -> Iterator[_Block]:
        """Blocks of about equal size: the same number for each shard, however small the source."""
        ends = np.cumsum(self.facts["characters"][whole.rows], dtype=np.int64)
        if not len(ends):
            return
        each = _BLOCKS_IN_A_SHARD * ends[-1] / self.facts["characters"].sum() if shards > 1 else 1
        marks = np.linspace(0, ends[-1], shards * max(1, round(each)) + 1)
        borders = whole.origin + np.unique(ends.searchsorted(marks, "right"))
        for start, stop in zip(borders.tolist(), borders[1:].tolist(), strict=False):
            yield whole._replace(rows=slice(start, stop))


def describe(example: Example) -> str:
    """All that training learns from. An id changes nothing, and may come from a file's name."""
    e = example
    fields = e.question, _context_hashes(e.context)[0], e.answers, e.unlocated, e.labelled, e.title
    return ascii(fields) + " ".join(map(str, e.probabilities))


@functools.lru_cache(maxsize=1)
def _context_hashes(context: str) -> tuple[str, int]:
    return fingerprint([context]), splits.context_key(context)


def _as_records(data: sources.Data, spare: epath.Path) -> epath.Path:
    if isinstance(data, str | os.PathLike) and records.is_folder(data):
        return epath.Path(data)
    records.write(sources.iterate(data), spare)
    return spare


def _survey(examples: Iterable[Example], digest: "hashlib._Hash") -> Iterator[tuple]:
    for example in examples:
        sources.check(example)
        digest.update(describe(example).encode())
        question, title = (t.encode(errors="replace") for t in (example.question, example.title))
        yield (
            len(example.question) + len(example.context),
            len(question),
            zlib.crc32(question),
            zlib.crc32(title),
            _context_hashes(example.context)[1],
            example.labelled,
            example.scorable,
            bool(example.answers),
            bool(title) and splits.is_held_out(example.title),
        )


def _report_left_out(left_out: Iterator[Example], kept: int, total: int, use: str) -> None:
    if not kept:
        raise InputError(f"None of the {total} {use} questions has a labelled answer.")
    if count := int(total - kept):
        ids = [repr(example.id) for example in itertools.islice(left_out, _IDS_TO_NAME)]
        named = ", ".join(ids + ["..."] * (count > _IDS_TO_NAME))
        say(f"Leaving out {count} {use} questions without a labelled answer: {named}")
