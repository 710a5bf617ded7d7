import numpy as np
import pytest

import qa_models
from qa_models.inference.answer import WordLogits

ONE = {"question": "When was the bridge built?", "context": "🌉 The bridge was built in 1932."}
TWO = {"question": "Who built it?", "context": "It was built by the town."}


@pytest.fixture
def ask(tiny_reader):
    return qa_models.pipeline("question-answering", model=tiny_reader)


@pytest.fixture
def expected(tiny_reader):
    def results(sample, **options):
        return [
            pytest.approx(dict(score=a.score, start=a.start, end=a.end, answer=a.text), abs=1e-5)
            for a in tiny_reader.answer(**sample, **options)
        ]

    return results


def test_every_way_to_ask_one_question_gives_one_dict(ask, expected):
    [best] = expected(ONE)
    assert ask(**ONE) == best
    assert ask(*ONE.values()) == best
    assert ask(ONE) == best
    assert ask([ONE]) == best
    assert ask(question=[ONE["question"]], context=[ONE["context"]]) == best
    assert ask(**ONE, top_k=None, doc_stride=64, max_seq_len=256, batch_size=8) == best


def test_every_way_to_ask_several_gives_a_list(ask, expected):
    both = expected(ONE) + expected(TWO)
    questions = [ONE["question"], TWO["question"]]
    assert ask([ONE, TWO]) == both
    assert ask(ONE, TWO) == both
    assert ask(question=questions, context=[ONE["context"], TWO["context"]]) == both
    shared = expected(ONE) + expected(TWO | {"context": ONE["context"]})
    assert ask(question=questions, context=ONE["context"]) == shared
    assert ask([]) == []
    stream = ask(sample for sample in (ONE, TWO))
    assert [next(stream), *stream] == both


def test_options_are_given_to_the_call_or_as_defaults(ask, expected, tiny_reader):
    three = [expected(sample, top_k=3, max_answer_words=1) for sample in (ONE, TWO)]
    assert ask([ONE, TWO], top_k=3, max_answer_len=1) == three
    preset = qa_models.pipeline(model=tiny_reader, topk=3, max_answer_len=1, device=-1)
    assert preset(ONE) == three[0]
    assert preset(ONE, top_k=1) == three[0][0]
    assert ask(question="What?", context="Word", top_k=3)[0]["answer"] == "Word"


@pytest.mark.parametrize(("left_over", "rank"), [(1.0, 0), (0.0, 2)])
def test_the_impossible_answer_is_ranked_by_its_probability(
    left_over, rank, ask, expected, tiny_reader, monkeypatch
):
    sample = {"question": "Who?", "context": "Ann Bob"}
    logits = np.log(np.full(2, max(1 - left_over, 1e-9) / 2))
    opinion = WordLogits(np.array([0, 4]), np.array([3, 7]), logits, logits)
    monkeypatch.setattr(tiny_reader, "word_logits", lambda *_: [opinion])
    ranked = expected(sample, top_k=3, max_answer_words=1)
    ranked.insert(rank, pytest.approx(dict(score=left_over, start=0, end=0, answer=""), abs=1e-6))
    assert ask(sample, top_k=3, max_answer_len=1, handle_impossible_answer=True) == ranked
    assert ask(sample, max_answer_len=1, handle_impossible_answer=True) == ranked[0]


def test_a_blank_context_gives_the_empty_answer(ask):
    empty = {"score": 0.0, "start": 0, "end": 0, "answer": ""}
    assert ask(question="Who?", context=" ") == empty
    assert ask(question="Who?", context=" ", handle_impossible_answer=True) == empty | {"score": 1}


@pytest.mark.parametrize(
    ("inputs", "keywords", "message"),
    [
        ((), {"question": "Who?"}, "Expected question= and context="),
        ((), {"question": ["Who?"], "context": ["a", "b"]}, "one length"),
        (("Who?",), {"context": "Ann."}, "Expected question= and context="),
        (([ONE, {"question": "Who?"}],), {}, "index 1"),
        ((ONE | {"question": ""},), {}, "blank"),
        ((ONE,), {"top_k": 0}, "top_k"),
        ((ONE,), {"top_n": 2}, "Unknown option 'top_n'"),
    ],
)
def test_a_bad_call_says_why(inputs, keywords, message, ask):
    with pytest.raises((ValueError, TypeError), match=message):
        ask(*inputs, **keywords)


def test_names(monkeypatch):
    monkeypatch.setattr("qa_models.pipeline_adapter.load", lambda name, **more: (name, more))
    assert qa_models.pipeline().reader == ("compact", {"revision": None, "precision": None})
    ask = qa_models.pipeline(model="a/b", revision="v1", torch_dtype="torch.bfloat16", use_fast=1)
    assert ask.reader == ("a/b", {"revision": "v1", "precision": "mixed_bfloat16"})
    with pytest.raises(ValueError, match="only task"):
        qa_models.pipeline("summarization")
