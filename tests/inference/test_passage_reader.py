import multiprocessing

import numpy as np
import pytest

from qa_models.inference.passage_reader import load_passage_reader

QUESTION = "When was the bridge built?"
RELEVANT = "🎉 The footbridge was built in 1932. It crosses the river near the old mill."
IRRELEVANT = "Employees may carry five days of annual leave into the next year."
TABLE = "Structure | Length | Built\nTunnel | 900 m | 1990\nBridge | 200 m | 1955"


def read_texts(texts, question=QUESTION, top_k=1):
    return load_passage_reader().read(question, texts, top_k, max_answer_words=30)


def test_relevant_text_gets_higher_logit_and_correct_span():
    relevant, irrelevant = read_texts([RELEVANT, IRRELEVANT], top_k=3)
    assert relevant.relevance_logit > irrelevant.relevance_logit + 5
    best = relevant.answers[0]
    assert RELEVANT[best.start : best.end] == best.text == "1932"
    scores = [answer.score for answer in relevant.answers]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True) and sum(scores) <= 1
    assert irrelevant.answers[0].score < 0.01


def test_texts_are_read_independently():
    texts = [RELEVANT, TABLE, "", IRRELEVANT]
    for actual, text in zip(read_texts(texts), texts, strict=True):
        [expected] = read_texts([text])
        assert actual.relevance_logit == pytest.approx(expected.relevance_logit, abs=1e-4)
        np.testing.assert_allclose(
            [(answer.start, answer.end, answer.score) for answer in actual.answers],
            [(answer.start, answer.end, answer.score) for answer in expected.answers],
            atol=1e-5,
        )


def test_table_cell_is_found_through_layout_analysis():
    assert read_texts([TABLE])[0].answers[0].text == "1955"


def test_long_text_gets_maximum_relevance_of_its_windows():
    filler = f"{IRRELEVANT} " * 32
    with_answer, without_answer = read_texts([f"{RELEVANT} {filler}", filler])
    assert with_answer.relevance_logit > without_answer.relevance_logit + 3
    assert with_answer.answers[0].text == "1932"


def test_blank_text_has_low_logit_and_no_answers():
    assert read_texts([" \n", ""]) == [(-30_000, [], float("-inf"))] * 2
    assert read_texts([]) == []


def test_long_question_is_truncated_to_model_limit():
    [actual] = read_texts([RELEVANT], question="when " * 2_000)
    assert actual == read_texts([RELEVANT], question="when " * 317)[0]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_reader_works_after_fork():
    expected = read_texts([RELEVANT, TABLE])
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(read_texts, ([RELEVANT, TABLE],)).get(timeout=120) == expected
