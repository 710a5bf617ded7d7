"""The unit of retrieval, and the mapping from its offsets to its document's."""

import bisect
import dataclasses
import json
from typing import NamedTuple, Self

from qa_models.documents import Block
from qa_models.inference.answer import Answer

SECTION_SEPARATOR = " > "


class Passage(NamedTuple):
    """Consecutive blocks of one section, preceded by their headings, lead-in and table header.

    Attributes:
        text: The text that a model reads.
        blocks: The document range of each segment of `text`.
        offsets: The offset in `text` of each block.
    """

    text: str
    blocks: list[Block]
    offsets: list[int]

    def serialize(self) -> bytes:
        """Returns the stored form, which is the same in index formats 1 and 2."""
        sections = list(dict.fromkeys(block.section for block in self.blocks))
        blocks = [
            (block.start, block.end, block.kind, sections.index(block.section), block.page)
            for block in self.blocks
        ]
        fields = [self.text, sections, blocks, self.offsets]
        return json.dumps(fields, ensure_ascii=False).encode(errors="surrogatepass")

    @classmethod
    def deserialize(cls, data: bytes) -> Self:
        """The inverse of `serialize`."""
        text, sections, stored_blocks, offsets = json.loads(data)
        blocks = [
            Block(start, end, kind, tuple(sections[section_index]), page)
            for start, end, kind, section_index, page in stored_blocks
        ]
        return cls(text, blocks, offsets)

    def find_block_index(self, offset: int) -> int:
        """Returns the index of the block that contains `offset` of `text`."""
        return bisect.bisect_right(self.offsets, offset) - 1

    def get_block_text(self, block_index: int) -> str:
        block, offset = self.blocks[block_index], self.offsets[block_index]
        return self.text[offset : offset + block.end - block.start]

    def find_body_offset(self) -> int:
        """Returns the offset in `text` after the headings that the last block's section names."""
        section = self.blocks[-1].section
        for block, offset in zip(self.blocks, self.offsets, strict=True):
            if block.kind != "heading" or block.section != section[: len(block.section)]:
                return offset
        return self.offsets[-1]

    def find_anchor_block(self) -> Block:
        """Returns the first block that is neither a heading nor repeated from earlier text."""
        index = len(self.blocks) - 1
        while index and self._is_contiguous(index - 1) and self.blocks[index - 1].kind != "heading":
            index -= 1
        return self.blocks[index]

    def locate_answer(self, answer: Answer) -> Answer:
        """Converts an answer in `text` to one in the document, with its page, section and passage.

        An answer that continues past a discontinuity in the document is truncated there.
        """
        first = last = self.find_block_index(answer.start)
        while self._is_contiguous(last) and self.offsets[last + 1] < answer.end:
            last += 1
        block, shift = self.blocks[first], self._get_shift(first)
        limit = self.blocks[last].end - shift
        end = min(answer.end, limit)
        return dataclasses.replace(
            answer,
            text=self.text[answer.start : end],
            start=answer.start + shift,
            end=end + shift,
            page=block.page,
            section=format_section(block),
            passage=self.text[self.offsets[first] : limit],
            passage_start=block.start,
        )

    def _get_shift(self, block_index: int) -> int:
        return self.blocks[block_index].start - self.offsets[block_index]

    def _is_contiguous(self, block_index: int) -> bool:
        """Whether the next block is at the same distance in `text` as in the document."""
        if block_index + 1 == len(self.blocks):
            return False
        return self._get_shift(block_index) == self._get_shift(block_index + 1)


def format_section(block: Block) -> str | None:
    """Returns a block's headings as "Leave > Parental leave", or None if it has none."""
    return SECTION_SEPARATOR.join(block.section) or None
