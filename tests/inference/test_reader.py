import concurrent.futures
import dataclasses
import itertools

import numpy as np
import pytest

import qa_models
from qa_models import reader
from qa_models.inference import limits
from qa_models.inference.calibration import calibration_error, fit_calibration
from qa_models.inference.graph import without_tracing
from qa_models.storage.run_folder import load_run

QUESTION = "When was the bridge built?"
SHORT = "The bridge was built in 1932. It crosses the river."
LONG = " ".join(f"Mill {number} was built in {1700 + number}." for number in range(60))
QUESTIONS = [QUESTION, "Who?", QUESTION + " And by whom?" * 20, QUESTION, "What is it?"]
CONTEXTS = [SHORT, LONG, "x", "", SHORT * 2]


def assert_same(answers, expected):
    assert [(a.text, a.start, a.end) for a in answers] == [
        (a.text, a.start, a.end) for a in expected
    ]
    np.testing.assert_allclose([a.score for a in answers], [a.score for a in expected], rtol=1e-3)


@pytest.mark.parametrize("characters_a_call", [10**6, 100])
def test_batching_changes_nothing(tiny_reader, monkeypatch, characters_a_call):
    monkeypatch.setattr(reader, "_CALL_CHARACTERS", characters_a_call)
    together = tiny_reader.answer_batch(QUESTIONS, CONTEXTS, top_k=3)
    assert [len(answers) for answers in together] == [3, 3, 1, 0, 3]
    for question, context, answers in zip(QUESTIONS, CONTEXTS, together, strict=True):
        assert_same(answers, tiny_reader.answer(question, context, top_k=3))
        assert all(answer.document == 0 for answer in answers)


def test_running_without_a_graph_changes_nothing(tiny_reader):
    for question, context in ((QUESTION, SHORT), (QUESTION, "")):
        with without_tracing():
            answers = tiny_reader.answer(question, context, top_k=3)
        assert_same(answers, tiny_reader.answer(question, context, top_k=3))


def test_threads_change_nothing(tiny_reader):
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        threaded = list(pool.map(tiny_reader.answer, QUESTIONS * 4, CONTEXTS * 4))
    assert threaded == list(map(tiny_reader.answer, QUESTIONS * 4, CONTEXTS * 4))


def test_top_k_is_ordered_and_does_not_overlap(tiny_reader):
    answers = tiny_reader.answer(QUESTION, LONG, top_k=50, max_answer_words=2)
    assert len(answers) == 50
    assert all(LONG[a.start : a.end] == a.text for a in answers)
    assert all(sum(word[0].isalnum() for word in a.text.split()) <= 2 for a in answers)
    assert all(a.score >= b.score for a, b in itertools.pairwise(answers))
    in_order = sorted(answers, key=lambda answer: answer.start)
    assert all(a.end <= b.start for a, b in itertools.pairwise(in_order))


def test_min_score_leaves_out_weaker_answers(tiny_reader):
    answers = tiny_reader.answer(QUESTION, SHORT, top_k=3)
    assert tiny_reader.answer(QUESTION, SHORT, top_k=3, min_score=answers[1].score) == answers[:2]


def test_every_word_has_logits_and_the_answer_is_their_best_span(tiny_reader):
    logits, empty = tiny_reader.word_logits([QUESTION] * 2, [LONG, " "])
    assert len(empty.start) == 0
    assert len(logits.start) == 60 * 7
    assert np.isfinite(logits.start).all() and np.exp(logits.start).sum() < 1
    sums = logits.start[:, None] + logits.end
    sums[~np.tril(np.triu(np.ones_like(sums, bool)), limits.DEFAULT_ANSWER_WORDS - 1)] = -np.inf
    first, last = np.unravel_index(sums.argmax(), sums.shape)
    [answer] = tiny_reader.answer(QUESTION, LONG)
    assert (answer.start, answer.end) == (logits.starts[first], logits.ends[last])
    assert answer.score == pytest.approx(np.exp(sums.max()), rel=1e-3)


def test_word_logits_are_of_the_texts_own_words_and_keep_the_added_ones_share(tiny_reader):
    table, prose = "a | b | c\nx | 1 | 2", "a, b, c. x: b: 1. x: c: 2."
    found, plain = tiny_reader.word_logits([QUESTION] * 2, [table, prose])
    assert [table[a:b] for a, b in zip(found.starts, found.ends, strict=True)] == list("abcx12")
    assert np.exp(found.start).sum() == pytest.approx(np.exp(plain.start).sum(), rel=1e-3)


def test_a_run_that_abstains_keeps_only_spans_likelier_than_no_answer(tiny_folder, tiny_reader):
    text = "One bridge was built in 1932 and it crosses the wide river"
    [logits] = tiny_reader.word_logits([QUESTION], [text])
    odds = sum(side - np.log1p(-np.exp(side).sum()) for side in (logits.start, logits.end))
    run = dataclasses.replace(load_run(tiny_folder), abstains=True)
    run.model.head.no_answer.bias.assign_add([np.median(odds) / 2])  # Half the words now lose.
    doubter = qa_models.Reader.from_run(run)
    everything = doubter.answer(QUESTION, text, top_k=20, max_answer_words=1, abstain=False)
    assert len(everything) == 12
    assert doubter.answer(QUESTION, text, top_k=20, max_answer_words=1) == everything[:6]


def test_search_names_the_document_and_shares_one_softmax(tiny_reader):
    documents = ["", SHORT, " ", LONG, "Zebra"]
    answers = tiny_reader.search(QUESTION, documents, top_k=500)
    assert {answer.document for answer in answers} == {1, 3, 4}
    assert all(documents[a.document][a.start : a.end] == a.text for a in answers)
    assert sum(answer.score for answer in answers) <= 1
    assert tiny_reader.search(QUESTION, tiny_reader.prepare(documents), top_k=500) == answers
    assert tiny_reader.search(QUESTION, []) == []
    assert_same(tiny_reader.search(QUESTION, [LONG], 3), tiny_reader.answer(QUESTION, LONG, 3))


def test_a_long_text_is_read_only_around_the_words_of_the_question(tiny_reader, monkeypatch):
    monkeypatch.setattr(tiny_reader, "read_words", 256)
    filler = "one of many plain words . " * 500
    contexts = [filler + "two Bridges stand here . " + filler, "a mill . " + filler, SHORT]
    questions = ["Which bridge?", "Which mill?", "Who?"]
    options = {"top_k": 1000, "max_answer_words": 1}
    together = tiny_reader.answer_batch(questions, contexts, **options)
    for question, context, answers, word in zip(
        questions, contexts, together, ["Bridges", "mill", "river"], strict=True
    ):
        assert word in {answer.text for answer in answers} and len(answers) <= 512
        alone = tiny_reader.answer(question, context, **options)
        assert {a.start for a in answers} == {a.start for a in alone}
    found = tiny_reader.search("Which mill?", [filler] * 5 + ["a mill"] + [filler], **options)
    assert 5 in {answer.document for answer in found}


@pytest.mark.parametrize(
    "call, error, message",
    [
        (lambda r: r.answer("\u200b ", SHORT), ValueError, "question is blank"),
        (lambda r: r.answer_batch(["a", ""], ["b", "c"]), ValueError, "question at index 1 is"),
        (lambda r: r.answer_batch(["a", "b"], ["c", b"d"]), TypeError, "context at index 1 must"),
        (lambda r: r.answer_batch("ab", "cd"), TypeError, "list of questions"),
        (lambda r: r.answer_batch(["a"], []), ValueError, "1 and 0"),
        (lambda r: r.search("a", SHORT), TypeError, "list of documents"),
        (lambda r: r.answer("a", "b", top_k=1.5), TypeError, "top_k"),
        (lambda r: r.answer("a", "b", max_answer_words=0), ValueError, "max_answer_words"),
        (lambda r: r.answer("a", "b", min_score=float("nan")), ValueError, "min_score"),
        (lambda r: r.answer("a", "b" * 10_000_001), ValueError, "10,000,001 characters"),
        (lambda r: r.answer_batch(["a", "a " * 2001], ["b", "c"]), ValueError, "1 has 2001 w"),
    ],
)
def test_bad_input_is_named(tiny_reader, call, error, message):
    with pytest.raises(error, match=message):
        call(tiny_reader)


@pytest.mark.parametrize(
    "arguments, error, message",
    [
        ({"model": "compcat"}, FileNotFoundError, "compact, bidaf"),
        ({"model": []}, ValueError, "name or folder"),
        ({"rule": "vote"}, ValueError, "average"),
        ({"effort": 1}, ValueError, "accurate"),
        ({"precision": "int4"}, ValueError, "float32"),
    ],
)
def test_a_bad_choice_of_model_is_named(arguments, error, message):
    with pytest.raises(error, match=message):
        qa_models.load(**arguments)


def test_calibration_recovers_a_known_distortion():
    random = np.random.default_rng(0)
    logits = random.normal(0, 3, 20_000)
    scores, chances = 1 / (1 + np.exp(-logits)), 1 / (1 + np.exp(-(0.5 * logits + 1)))
    correct = random.random(len(logits)) < chances
    assert fit_calibration(scores, correct) == pytest.approx((0.5, 1), abs=0.05)
    assert calibration_error(chances, correct) < 0.02 < 0.1 < calibration_error(scores, correct)
