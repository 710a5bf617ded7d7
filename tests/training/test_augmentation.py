import collections
import dataclasses

import pytest
from toy_task import ToyConfig, corpus_of, plan_of, rows_of

from qa_models import Example, Span

PLACES = [f"place{letter}" for letter in "abcdefghij"]


def story(number):
    """Every tenth is about the same place, and two in forty have the same year."""
    year, place = str(1900 + number % 20), PLACES[number % 10]
    context = f"Rain fell. Wind blew. Mill {number} in {place} rose in {year}. Snow lay. Ice came."
    question = f"When was the mill {number} in {place} built?"
    return Example(str(number), question, context, (Span(year, context.index(year)),))


STORIES = [story(number) for number in range(40)]
YEARS = {" ".join(e.question.replace("?", " ?").split()): e.answers[0].text for e in STORIES}
PLAIN = len(STORIES[0].context.replace(".", " .").split())


def rows(examples=STORIES, window=128, **settings):
    return rows_of(plan_of(corpus_of(examples, ToyConfig(window=window)), **settings))


def test_a_crop_is_whole_sentences_around_the_answer():
    found = rows(crops=1)
    assert all(row.start == row.end == {YEARS[row.question]: 1} for row in found)
    assert {(row.context[0], row.context[-2]) for row in found if row.context[-2] == "lay"} == {
        ("Wind", "lay"),
        ("Mill", "lay"),
    }
    assert {row.context.count(".") for row in found} == {1, 2, 3}


def test_a_crop_keeps_the_probability_of_an_answer():
    far = (
        *STORIES[0].answers,
        Span("Rain", 0),
        Span("1900. Snow lay. Ice", STORIES[0].answers[0].start),
    )
    [row] = rows(
        [dataclasses.replace(STORIES[0], answers=far, probabilities=(0.5, 0.2, 0.1))], crops=1
    )
    assert row.start == row.end == {"1900": pytest.approx(0.8)}


def test_hard_negatives_are_alike_share_the_softmax_and_never_hold_the_answer():
    groups = collections.defaultdict(list)
    for row in rows(distractors=2):
        groups[row.group].append(row)
    negatives = [row for _, *rest in groups.values() for row in rest]
    assert len(groups) == 40 and 75 <= len(negatives) <= 80
    assert all(sum(own.start.values()) == 1 for own, *_ in groups.values())
    assert not any(row.start or YEARS[row.question] in row.context for row in negatives)
    assert sum(row.question.split()[5] in row.context for row in negatives) > len(negatives) / 2


def test_a_random_negative_stands_alone_and_has_no_answer():
    found = rows(random_negatives=1)
    assert len({row.group for row in found}) == len(found) > 75
    assert all(bool(row.start) == (YEARS[row.question] in row.context) for row in found)


def test_a_distracting_sentence_comes_before_or_after_and_moves_no_label():
    found = [row for row in rows(distracting_sentences=1) if len(row.context) > PLAIN]
    assert len(found) > 35 and {row.context[0] == "Rain" for row in found} == {True, False}
    for row in found:
        assert row.start == row.end == {YEARS[row.question]: 1}
        assert row.scored == row.context and row.context.count(YEARS[row.question]) == 1


@pytest.mark.parametrize(
    "change", [{"question": "When was it built?"}, {"answers": ()}], ids=["field", "unanswerable"]
)
def test_a_question_that_another_text_may_answer_gets_no_negatives(change):
    examples = [dataclasses.replace(example, **change) for example in STORIES]
    found = rows(examples, distractors=1, random_negatives=1, distracting_sentences=1)
    assert [len(row.context) for row in found] == [PLAIN] * 40


def test_case_changes():
    kinds = collections.Counter(
        (row.question.split()[0], row.context[0]) for row in rows(case_changes=0.9)
    )
    assert set(kinds) == {("When", "Rain"), ("when", "Rain"), ("when", "rain"), ("WHEN", "Rain")}


def test_rewordings_drop_the_mark_and_at_times_small_words_but_never_all():
    found = rows([*STORIES, Example("bare", "?", "Rain fell.")], rewordings=1)
    openings = {tuple(row.question.split()[:3]) for row in found}
    assert {opening[:2] for opening in openings} == {("When", "was"), ("When", "mill"), ("?",)}
    assert sum("?" in row.question for row in found) == 1
