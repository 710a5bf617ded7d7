import functools
import re

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from qa_models.backends import ops
from qa_models.inference.passages import Passages
from qa_models.inference.span_search import NONE, best_spans
from qa_models.text.layout import split_texts
from qa_models.text.words import to_tensor
from tests.both_backends import trace_on_tensorflow

pytestmark = pytest.mark.usefixtures("backend")

NUMBERS, VALUES = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None], tf.float32)
STRINGS, NUMBER = tf.TensorSpec([None], tf.string), tf.TensorSpec([], tf.int32)
split = trace_on_tensorflow(split_texts, [STRINGS])


@functools.partial(
    trace_on_tensorflow, signature=[STRINGS, NUMBERS, NUMBERS, VALUES, VALUES, NUMBER, NUMBERS]
)
def search(words, lengths, question_index, start, end, top_k, max_words):
    def rows(lengths):
        return ops.make_ragged(
            ops.arange(ops.reduce_sum(lengths)), ops.pad(ops.cumsum(lengths), [[1, 0]])
        )

    passages = Passages(words, rows(ops.ones_like(max_words)), rows(lengths), question_index)
    return best_spans(passages, start, end, top_k, max_words)


def brute_force(ranges, start, end, top_k, max_words):
    spans = [(a, b) for words in ranges for a in words for b in words if 0 <= b - a < max_words]
    chosen = []
    for a, b in sorted(spans, key=lambda span: -(start[span[0]] + end[span[1]])):
        if all(b < first or a > last for first, last in chosen):
            chosen.append((a, b))
    return chosen[:top_k]


@given(
    st.lists(st.tuples(st.lists(st.integers(0, 9), max_size=3), st.integers(1, 12)), max_size=3),
    st.integers(1, 8),
    st.integers(0, 1000),
)
def test_on_different_plain_words_it_equals_brute_force(questions, top_k, seed):
    lengths = [length for own, _ in questions for length in own]
    question_index = [row for row, (own, _) in enumerate(questions) for _ in own]
    start, end = np.random.default_rng(seed).normal(size=(2, sum(lengths))).astype("float32")
    words = to_tensor(f" w{number}" for number in range(sum(lengths)))
    found = search(
        words, lengths, question_index, start, end, top_k, [limit for _, limit in questions]
    )
    first, last, value = (np.asarray(field) for field in found)

    borders = np.cumsum([0, *lengths])
    for row, (_, max_words) in enumerate(questions):
        ranges = [
            range(borders[i], borders[i + 1]) for i, a in enumerate(question_index) if a == row
        ]
        expected = brute_force(ranges, start, end, top_k, max_words)
        real = np.isfinite(value[row])
        assert list(zip(first[row][real], last[row][real], strict=True)) == expected
        sums = [start[a] + end[b] for a, b in expected]
        np.testing.assert_allclose(value[row][real], sums, atol=1e-5)


def answers(marked, top_k=1, max_words=30):
    """The texts and probabilities found when a model shares its start and end among ‹ and ›."""
    text = re.sub("[‹›]", "", marked)
    tokens = split(to_tensor([text]))
    starts, ends = np.asarray(tokens.starts.values), np.asarray(tokens.ends.values)
    sides = []
    for sign, offsets in (("‹", starts), ("›", ends)):
        places = [len(re.sub("[‹›]", "", marked[: m.start()])) for m in re.finditer(sign, marked)]
        chances = np.where(np.isin(offsets, places), 1 / len(places), 1e-9)
        sides.append(np.where(ends > starts, np.log(chances), NONE).astype("float32"))
    words = ops.gather(tokens.distinct, tokens.ids.values)
    found = search(words, [len(starts)], [0], *sides, top_k, [max_words])
    rows = zip(*(np.asarray(field[0]) for field in found), strict=True)
    return [(text[starts[a] : ends[b]], np.exp(value)) for a, b, value in rows if value > NONE]


@pytest.mark.parametrize(
    "unit",
    [
        "jo.o'neil+tag@mail.example.co.uk",
        "https://example.org/a_(b)/c?d=1&e=2#f",
        "www.example.org/help/",
        r"C:\Program Files (x86)\Acme\a.log",
        r"\\server\share\report.docx",
        "~/.config/acme/settings.json",
        "/etc/acme.d/",
        "MAX_BODY_SIZE",
        "os.path.join()",
        "--dry-run",
        "+44 20 7946 0958",
        "(020) 946-0958",
        "AB-1234/56",
        "7F3-KQ9-22X",
        "123e4567-e89b-12d3-a456-426614174000",
        "2031-03-14",
        "14.2(a)(iv)",
        "-3.5%",
        "-$1,200.50",
        "+12",
        "10:30",
        "192.168.0.1",
    ],
)
def test_no_part_of_a_unit_is_an_answer(unit):
    for part in re.finditer(r"[^\W_]+", unit):
        marked = f"It is {unit[: part.start()]}‹{part[0]}›{unit[part.end() :]}, they say."
        assert answers(marked, max_words=1) == [(unit, pytest.approx(1))]


@pytest.mark.parametrize(
    "marked, expected",
    [
        ("The war of ‹1914›-1918 and a well-known song", "1914"),
        ("A ‹five›-time winner and/or loser", "five"),
        ("It fell by ‹−3›.5% then", "−3.5%"),
        ("Cold (-‹5›) nights", "-5"),
        ("‹長›是1.5米", "長"),
        ("See ‹the annex (page 4›) for it", "the annex (page 4)"),
        ("See ‹the annex (page› 4 of the second part) for it", "the annex"),
        ("It (the ‹old) bridge› fell", "(the old) bridge"),
        ('He wrote ‹"Dead Souls› and other long books" then', "Dead Souls"),
        ('The ‹so-called "Big Dig›" began', 'so-called "Big Dig"'),
        ("A ‹box [of (six›) eggs] came", "box [of (six) eggs]"),
        ("It (built in ‹1932›) fell", "1932"),
        (
            "Bring:\n- tape\n- ‹glue\n- nails›\n- a saw.\n\nThen rest.",
            "tape\n- glue\n- nails\n- a saw",
        ),
        ("Bring:\n- tape\n- ‹glue›\n- nails", "glue"),
    ],
)
def test_a_span_is_mended(marked, expected):
    [(text, _)] = answers(marked)
    assert text == expected


@pytest.mark.parametrize(
    "marked",
    ["By ‹Li\n\nSales› rose", "Name: ‹Li\nTotal›: 5", "a | b | c\nx | ‹1 | 2\ny› | 3 | 4"],
)
def test_a_span_stays_in_its_block(marked):
    assert not any(re.search("[\n|]", text) for text, _ in answers(marked, top_k=9))


def test_punctuation_does_not_count_towards_the_limit():
    found = functools.partial(answers, 'Add ‹salt, (fine) "sugar", oil› now')
    assert found(max_words=4) == [('salt, (fine) "sugar", oil', pytest.approx(1))]
    assert found(max_words=3)[0][1] < 1e-6


def test_equal_answers_pool_their_probability_and_are_given_once():
    found = answers("It is ‹two years›. " * 3 + "Or ‹Two Years›, not ‹years two›.", top_k=9)
    assert found[:2] == [("two years", pytest.approx(0.64)), ("years two", pytest.approx(0.04))]
    assert len({text.lower() for text, _ in found}) == len(found)


PARTS = ["a", " b", " c", "(", ")", ' "', '"', "@", ".", "-", "1", "\n", "\n- ", " | ", "\n\n"]


@given(st.lists(st.sampled_from(PARTS), max_size=30), st.randoms())
def test_answers_never_overlap_and_come_best_first(parts, random):
    tokens = split(to_tensor(["".join(parts)]))
    is_real = np.asarray(tokens.ends.values > tokens.starts.values)
    start, end = ([-9 * random.random() if real else NONE for real in is_real] for _ in "se")
    words = ops.gather(tokens.distinct, tokens.ids.values)
    first, last, value = (
        np.asarray(x[0]) for x in search(words, [len(end)], [0], start, end, 9, [3])
    )
    assert (value[0] > NONE) == is_real.any() and list(value) == sorted(value, reverse=True)
    first, last = first[value > NONE], last[value > NONE]
    assert is_real[first].all() and is_real[last].all() and (first <= last).all()
    covered = [word for a, b in zip(first, last, strict=True) for word in range(a, b + 1)]
    assert len(covered) == len(set(covered))
