"""Passages cover their document, and can be understood on their own."""

import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from qa_models import Answer, Document
from qa_models.documents.reading import parse_document
from qa_models.retrieval.chunking import MAX_CHARACTERS, split_passages
from qa_models.retrieval.passage import Passage

FRAGMENTS = [
    "# Top",
    "## Sub",
    "\n\n",
    "\n",
    " ",
    "a | b",
    "- c",
    "Run this:",
    "é\ud83d",
    "Go on. " * 90,
    "x" * 900,
]


def split_markdown(text):
    document = parse_document(io.BytesIO(text.encode()), "a.md")
    return [passage.text for passage in split_passages(document)]


@given(st.lists(st.sampled_from(FRAGMENTS), max_size=30).map("".join))
def test_passages_cover_the_text_and_map_back_to_its_offsets(text):
    uncovered = {offset for offset, character in enumerate(text) if not character.isspace()}
    for passage in split_passages(Document("a", text)):
        assert Passage.deserialize(passage.serialize()) == passage
        assert len(passage.text) < 4 * MAX_CHARACTERS
        for block, offset in zip(passage.blocks, passage.offsets, strict=True):
            answer = passage.locate_answer(Answer("", offset, len(passage.text), 1))
            assert text[answer.start : answer.end] == answer.text and answer.start == block.start
            assert text.startswith(answer.passage, answer.passage_start)
            assert answer.text in answer.passage
            uncovered -= set(range(block.start, block.end))
    assert not uncovered


def test_every_part_of_a_long_list_has_its_lead_in():
    items = "".join(f"- trips of type {number} and similar journeys\n" for number in range(150))
    introduction = "Cars are shared. " * 40 + "You must not use the car for:"
    passages = split_markdown(f"# Cars\n\n{introduction}\n\n{items}")
    with_items = [text for text in passages if "- trips" in text]
    assert len(with_items) > 3
    assert all(
        text.startswith("Cars\n") and "must not use the car for:" in text for text in with_items
    )


def test_every_part_of_a_long_table_has_its_headings_and_header():
    rows = "".join(f"| Model K{number} | ${number + 500} |\n" for number in range(300))
    passages = split_markdown(f"# Pumps\n## Range\n| Name | Price |\n|-|-|\n{rows}")
    assert len(passages) > 3
    assert all(text.startswith("Pumps\n\nRange\n\nName | Price\nModel") for text in passages)


@pytest.mark.parametrize("sentence_count", range(30, 130, 9))
@pytest.mark.parametrize("lead_in", ["To restart, use this command:", "- Use this command:"])
def test_a_command_stays_with_the_sentence_that_introduces_it(sentence_count, lead_in):
    command = "systemctl restart " + "unit " * 60
    passages = split_markdown(
        f"{'Some prose. ' * sentence_count}\n\n{lead_in}\n\n```\n{command}\n```"
    )
    [text] = [text for text in passages if "this command:" in text]
    assert "systemctl restart" in text


def test_chinese_text_is_split_after_a_sentence():
    passages = list(split_passages(Document("a", "水壶每三个月除垢一次。" * 400)))
    assert len(passages) > 1 and all(passage.text.endswith("。") for passage in passages)
