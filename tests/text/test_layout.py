"""What the models read of a text with lines. "¶" stands for the lead of a block."""

import textwrap

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from qa_models.text.layout import split_texts
from qa_models.text.words import to_tensor
from tests.both_backends import to_lists, trace_on_tensorflow

pytestmark = pytest.mark.usefixtures("backend")

split = trace_on_tensorflow(split_texts, [tf.TensorSpec([None], tf.string)])
PROSE = (
    "The committee met in London on 3 March 1932. It agreed a plan for the new bridge (the second "
    "of three), which Alder and Sons built in 14 months. Nobody said: it would be cheap. It was."
)


def words_of(texts):
    tokens = split(to_tensor(texts))
    distinct = [word.decode() for word in np.asarray(tokens.distinct)]
    rows = zip(*(to_lists(field) for field in tokens[1:]), strict=True)
    return [[(distinct[i], a, b) for i, a, b in zip(*row, strict=True)] for row in rows]


def read(text):
    return "".join(word for word, *_ in words_of([text])[0]).replace("\f", " ¶").removeprefix(" ¶")


@pytest.mark.parametrize(
    "text, expected",
    [
        ("One line, left as it is\n", "One line, left as it is"),
        ("Summary\n\nBy Li Wei\n\n\nAll is well.", "Summary. ¶By Li Wei. ¶All is well."),
        ("Terms\n=====\nPay on time", "Terms. ¶Pay on time."),
        ("Room: 12\r\nGuest name: Ada Lund\r\n", "Room: 12. ¶Guest name: Ada Lund."),
        ("host = db1\nport = 80", "host = db1. ¶port = 80."),
        (
            "Bring\n- tape\n- glue\n- nails\nThen rest.",
            "Bring: ¶tape,\nglue, and\nnails. ¶Then rest.",
        ),
        ("Pack:\n\n(a) tape, or\n\n(b) glue", "Pack: ¶tape, or\nglue."),
        (
            "1. Turn the dial until the green lamp is lit.\n2. Wait.",
            "1. Turn the dial until the green lamp is lit.\nWait.",
        ),
        ("The \ufb02oor is \ufb01ne", "The floor is fine"),
        (
            "It is a con-\n  tract for ID-\n77 and up-to-\ndate",
            "It is a contract for ID-77 and up-to-date",
        ),
        ("Name\tAda\nAge\t36", "Name: ¶Ada. ¶Age: ¶36."),
        (
            "| Size | Cost | Stock |\n|---|--:|---|\n| Big | $9 | 4 |\n| Wee | | 7 |",
            "Size, ¶Cost, ¶Stock. ¶Big: ¶Cost: ¶$9. ¶Big: ¶Stock: ¶4. ¶Wee: ¶Stock: ¶7.",
        ),
        (
            " | 2020 | 2021\n | £m | £m\nSales | 1.5 | (2)",
            "2020, ¶2021. ¶£m, ¶£m. ¶Sales: ¶2020: ¶£m: ¶1.5. ¶Sales: ¶2021: ¶£m: ¶(2).",
        ),
        ("Tea | 2 | 3\nJam | 4 | 5", "Tea: ¶2. ¶Tea: ¶3. ¶Jam: ¶4. ¶Jam: ¶5."),
        ("A | B | C\nx | 1", "A, ¶B, ¶C. ¶x: ¶1."),
        ("Run ls | wc to count them", "Run ls | wc to count them"),
    ],
)
def test_layout_becomes_prose(text, expected):
    assert read(text) == expected


def test_long_headers_over_tiny_cells_do_not_multiply_the_words():
    header = "|".join(["a b c d e f g h"] * 50)
    text = "\n".join([header, "|" + header[16:], *["one two three four" + "|1" * 49] * 50])
    assert len(words_of([text])[0]) < 3 * len(text)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", " \n"])
def test_a_soft_wrap_at_any_width_is_a_space(line_end):
    texts = [line_end.join(textwrap.wrap(PROSE, width)) for width in range(32, 130)]
    assert {"".join(word for word, *_ in words) for words in words_of(texts)} == {PROSE}


PARTS = [
    "a",
    "Bc",
    "7",
    " ",
    " ",
    "\n",
    "\n",
    "\r\n",
    " | ",
    "|",
    "\t",
    "- ",
    "-",
    "1. ",
    ": ",
    "---",
]


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=40).map("".join), max_size=4))
def test_offsets_stay_the_callers_and_no_text_changes_another(texts):
    for text, words in zip(texts, words_of(texts), strict=True):
        assert words == words_of([text])[0]
        real = [(word, start, end) for word, start, end in words if end > start]
        assert [start for _, start, _ in real] == sorted({start for _, start, _ in real})
        for word, start, end in real:
            assert word.strip() in (
                text[start:end],
                "".join(text[start:end].replace("-", "").split()),
            )
        assert all(0 <= start <= end <= len(text) for _, start, end in words)
        assert sum(word.count("Bc") for word, *_ in real) == text.count("Bc")
