"""Keeps light requests from waiting behind heavy ones."""

from collections.abc import Callable, Iterator

from launch.server.batcher import Batcher
from launch.server.rows import Answers, Row
from qa_models.errors import InputError

_LIGHT = 50_000  # In characters, as `_cost` counts them: about a tenth of a second for `compact`.
_PIECE = 500_000


class Lanes:
    """A queue and workers for each. A heavy request goes in pieces, so that it can be dropped."""

    def __init__(self, answer: Callable[[list[Row]], Answers], waiting: int, cores: int) -> None:
        self._light = Batcher(answer, waiting, max(2, cores // 2))
        self._heavy = Batcher(answer, waiting, max(1, cores // 4))

    async def submit(self, rows: list[Row]) -> Answers:
        if sum(map(_cost, rows)) <= _LIGHT:
            return await self._light.submit(rows)
        answers: Answers = []
        try:
            for piece in _pieces(rows):
                answers += await self._heavy.submit(piece, may_refuse=not answers)
        except InputError as error:
            raise error.relabel(lambda row: f"at index {len(answers) + row}") from None
        return answers


def _cost(row: Row) -> int:
    return (100 + len(row.question) + len(row.context)) * (1 + row.top_k // 10)


def _pieces(rows: list[Row]) -> Iterator[list[Row]]:
    first = size = 0
    for stop, row in enumerate(rows, 1):
        size += _cost(row)
        if size >= _PIECE or stop == len(rows):
            yield rows[first:stop]
            first, size = stop, 0
