"""Splits a document into passages that can be understood on their own."""

import dataclasses
import re
from collections.abc import Iterator

from qa_models.documents import Block, Document
from qa_models.documents.plain import find_blocks
from qa_models.inference.answer import Answer
from qa_models.retrieval.passage import Passage

TARGET_CHARACTERS = 700  # A passage ends at the first complete block after this length.
MAX_CHARACTERS = 1500  # Of one block, and of a passage unless a lead-in needs its continuation.
_MAX_LEAD_IN_CHARACTERS = 300

# Each matches up to the last break of its kind. In order of preference: sentence, line, word.
_BREAK_PATTERNS = [
    re.compile(f"(?s).*(?:{pattern})")
    for pattern in (r"[.!?]\s|[。！？].|\n\s*[-*•]", r"\n", r"\s")
]
_HEADING_NUMBER = re.compile(r"\d{1,2}\.(?:\d{1,2}\.?)*+\s+(?=[A-Z][a-z])")
_TERMINAL_PUNCTUATION = '.!?)"”]。！？'
_INTRODUCED_KINDS = ("list", "code", "header", "row")


class _Context:
    """The earlier blocks that a passage repeats: headings, a lead-in and a table's header."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._headings: list[Block] = []
        self._lead_in: list[Block] = []
        self._table_header: list[Block] = []

    def get_blocks(self, first_block: Block) -> list[Block]:
        """Returns the blocks to prepend to a passage that starts with `first_block`."""
        if first_block.kind == "heading":
            return self._headings[: len(first_block.section) - 1]
        blocks = list(self._headings)
        if first_block.kind in _INTRODUCED_KINDS:
            blocks += self._lead_in
        if first_block.kind == "row":
            blocks += self._table_header
        return blocks

    def advance(self, block: Block) -> None:
        """Records `block` as the most recent one."""
        if block.kind == "heading":
            self._headings = [*self.get_blocks(block), block]
            self._lead_in = []
        elif block.kind == "paragraph":
            self._lead_in = [_get_last_sentence(block, self._text)]
        elif block.kind == "header":
            self._table_header = [block]


def split_passages(document: Document) -> Iterator[Passage]:
    """Yields passages in document order. Together they cover all but a table of contents."""
    text = document.text
    context = _Context(text)
    for group in _group_blocks(document):
        yield _join_blocks(text, context.get_blocks(group[0]) + group)
        for block in group:
            context.advance(block)


def _group_blocks(document: Document) -> Iterator[list[Block]]:
    text = document.text
    group: list[Block] = []
    for full_block in document.blocks or find_blocks(text):
        if full_block.kind == "contents":
            continue
        for block in _split_block(full_block, text):
            if group and _is_boundary(group, block, text):
                # What introduces `block` moves to the next passage with it.
                split_index = _find_introduction(group, text) if block.kind != "heading" else None
                if split_index is None or _get_length(group[split_index:]) > MAX_CHARACTERS:
                    split_index = len(group)
                if split_index:
                    yield group[:split_index]
                    group = group[split_index:]
            group.append(block)
    if group:
        yield group


def _get_length(blocks: list[Block]) -> int:
    return blocks[-1].end - blocks[0].start


def _is_boundary(group: list[Block], next_block: Block, text: str) -> bool:
    last_block = group[-1]
    length = next_block.start - group[0].start
    if next_block.end - group[0].start > MAX_CHARACTERS:
        return last_block.kind != "heading" or length > TARGET_CHARACTERS
    if last_block.kind in ("heading", "header"):
        return False
    if next_block.kind == "heading":
        return True
    is_incomplete = _ends_with_colon(last_block, text) or (
        last_block.kind == "paragraph" and text[last_block.end - 1] not in _TERMINAL_PUNCTUATION
    )
    return length > TARGET_CHARACTERS and not is_incomplete


def _ends_with_colon(block: Block, text: str) -> bool:
    return text[block.end - 1] in ":："


def _find_introduction(group: list[Block], text: str) -> int | None:
    """Returns the index of a trailing lead-in or table header, with the headings before it."""
    index = len(group)
    if group[index - 1].kind == "header":
        index -= 1
    if index and _ends_with_colon(group[index - 1], text):
        index -= 1
    if index == len(group):
        return None
    while index and group[index - 1].kind == "heading":
        index -= 1
    return index


def _split_block(block: Block, text: str) -> Iterator[Block]:
    """Splits a block that exceeds `MAX_CHARACTERS`, preferably after a sentence.

    A heading's number is removed, because a reader would mistake it for an amount.
    """
    start = block.start
    if block.kind == "heading" and (number := _HEADING_NUMBER.match(text, start, block.end)):
        start = number.end()
    while block.end - start > MAX_CHARACTERS:
        min_end = start + TARGET_CHARACTERS // 2
        max_end = start + (TARGET_CHARACTERS + MAX_CHARACTERS) // 2
        matches = (pattern.match(text, min_end, max_end) for pattern in _BREAK_PATTERNS)
        match = next(filter(None, matches), None)
        end = match.end() - 1 if match else max_end
        yield block._replace(start=start, end=end)
        start = end
    yield block._replace(start=start)


def _get_last_sentence(block: Block, text: str) -> Block:
    """Returns a short block unchanged, and the final sentence or words of a longer one."""
    min_start = block.end - _MAX_LEAD_IN_CHARACTERS
    if block.start >= min_start:
        return block
    if match := _BREAK_PATTERNS[0].match(text, min_start, block.end - 1):
        return block._replace(start=match.end())
    return block._replace(start=max(min_start, text.find(" ", min_start, block.end - 1) + 1))


def _join_blocks(text: str, blocks: list[Block]) -> Passage:
    """Concatenates blocks. Adjacent ones keep the whitespace between them."""
    segments = [text[blocks[0].start : blocks[0].end]]
    offsets = [0]
    length = len(segments[0])
    for previous, block in zip(blocks, blocks[1:], strict=False):
        is_near = 0 <= block.start - previous.end < TARGET_CHARACTERS
        if is_near and not text[previous.end : block.start].strip():
            separator = text[previous.end : block.start]
        else:
            separator = "\n" if block.kind == "row" else "\n\n"
        segments += [separator, text[block.start : block.end]]
        offsets.append(length + len(separator))
        length = offsets[-1] + block.end - block.start
    return Passage("".join(segments), blocks, offsets)


def attach_passage(answer: Answer, text: str) -> Answer:
    """Sets `passage` and `passage_start` of an answer that was found in all of a plain `text`."""
    origin = max(answer.start - MAX_CHARACTERS, 0)
    blocks = [
        block
        for block in find_blocks(text[origin : answer.end + MAX_CHARACTERS])
        if origin + block.end > answer.start and origin + block.start < answer.end
    ]
    start, end = origin + blocks[0].start, origin + blocks[-1].end
    return dataclasses.replace(answer, passage=text[start:end], passage_start=start)
