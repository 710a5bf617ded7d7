"""Has a `Reader` answer rows as an export's signatures do."""

import collections
from typing import TYPE_CHECKING, NamedTuple

from qa_models.errors import InputError
from qa_models.inference import checks, limits

if TYPE_CHECKING:
    from qa_models import Answer, Reader

Answers = list[list["Answer"]]  # For each row, best first.


class Row(NamedTuple):
    """One question of a request, with its own options."""

    question: str
    context: str
    top_k: int = 1
    max_answer_words: int = limits.DEFAULT_ANSWER_WORDS


def answer_rows(reader: "Reader", rows: list[Row]) -> Answers:
    """One call of the reader for each set of options. A blank question gets no answers."""
    groups = collections.defaultdict(list)
    for index, row in enumerate(rows):
        if not checks.is_blank(row.question):
            groups[row.top_k, row.max_answer_words].append(index)
    answers: dict[int, list[Answer]] = {}
    for indices in groups.values():
        answers.update(zip(indices, _answer_group(reader, rows, indices), strict=True))
    return [answers.get(index, []) for index in range(len(rows))]


def _answer_group(reader: "Reader", rows: list[Row], indices: list[int]) -> Answers:
    questions, contexts, top_k, max_words = zip(*(rows[index] for index in indices), strict=True)
    try:
        return reader.answer_batch(questions, contexts, top_k[0], max_answer_words=max_words[0])
    except InputError as error:
        raise error.relabel(lambda row: f"at index {indices[row]}") from error
