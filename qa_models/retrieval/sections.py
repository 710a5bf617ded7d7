"""Reconstructs the section around an offset from a document's stored passages."""

import bisect
import dataclasses
from collections.abc import Iterable, Iterator

from qa_models.documents import Block
from qa_models.errors import InputError
from qa_models.retrieval.passage import format_section
from qa_models.retrieval.shard import Shard

MAX_CHARACTERS = 10_000  # On each side of the offset.


@dataclasses.dataclass(frozen=True)
class Section:
    """The text under one heading, including its subsections.

    Attributes:
        text: The text, with line breaks between its blocks.
        file: The document's path, or None for a string.
        page: The page on which `text` starts, counted from 1, or None.
        section: The headings, as in "Leave > Parental leave", or None.
        start: The offset in the document at which `text` starts.
        end: The offset just past its end.
        is_truncated: Whether the section continues before `start` or after `end`.
    """

    text: str
    file: str | None
    page: int | None
    section: str | None
    start: int
    end: int
    is_truncated: bool


def read_section(shard: Shard, document_index: int, offset: int) -> Section:
    """Returns the section of a shard's document that contains `offset`."""
    indices = shard.list_passages(document_index)

    def get_passage_end(passage_index: int) -> int:
        return shard.read_passage(passage_index).blocks[-1].end

    position = bisect.bisect_right(indices, offset, key=get_passage_end)
    if position == len(indices):
        raise InputError(f"offset is past the end of the document's text. Received: {offset}.")

    def iterate_blocks(positions: Iterable[int], step: int) -> Iterator[tuple[Block, str]]:
        """Yields the blocks of passages with their texts, except those repeated as context."""
        for current in positions:
            passage = shard.read_passage(indices[current])
            min_start = get_passage_end(indices[current - 1]) if current else 0
            for index in range(len(passage.blocks))[::step]:
                if passage.blocks[index].start >= min_start:
                    yield passage.blocks[index], passage.get_block_text(index)

    anchor = next(block for block, _ in iterate_blocks([position], 1) if block.end > offset)
    preceding = (
        item for item in iterate_blocks(range(position, -1, -1), -1) if item[0].start < anchor.start
    )
    following = (
        item
        for item in iterate_blocks(range(position, len(indices)), 1)
        if item[0].start >= anchor.start
    )
    before, is_start_truncated = _take_section(
        () if anchor.kind == "heading" else preceding, anchor
    )
    after, is_end_truncated = _take_section(following, anchor)
    blocks = before[::-1] + after
    return Section(
        text=_join_texts(blocks),
        file=shard.documents[document_index].path or None,
        page=blocks[0][0].page,
        section=format_section(anchor),
        start=blocks[0][0].start,
        end=blocks[-1][0].end,
        is_truncated=is_start_truncated or is_end_truncated,
    )


def _take_section(
    blocks: Iterable[tuple[Block, str]], anchor: Block
) -> tuple[list[tuple[Block, str]], bool]:
    """Returns the leading `blocks` in the section of `anchor`, and whether more were omitted."""
    selected: list[tuple[Block, str]] = []
    for block, text in blocks:
        if block.section[: len(anchor.section) or None] != anchor.section:
            break
        # Consecutive sections may have equal titles, so a heading also delimits them.
        is_heading = block.kind == "heading" and block.section == anchor.section
        if is_heading and block.start > anchor.start:
            break
        if abs(block.start - anchor.start) > MAX_CHARACTERS:
            return selected, True
        selected.append((block, text))
        if is_heading and block.start < anchor.start:
            break
    return selected, False


def _join_texts(blocks: list[tuple[Block, str]]) -> str:
    segments = []
    previous_end = blocks[0][0].start
    for block, text in blocks:
        segments += ["\n" * min(block.start - previous_end, 2), text]
        previous_end = block.end
    return "".join(segments)
