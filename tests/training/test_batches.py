import collections
import dataclasses

import keras
import numpy as np
import pytest
import tensorflow as tf
from toy_task import WORDS, ToyConfig, corpus_of, make_examples, plan_of, rows_of, steps_of

from qa_models import Example, InputError, Span, models
from qa_models.storage.run_folder import Run
from qa_models.text.vocabulary import Vocabulary
from qa_models.training import make_dataset
from qa_models.training.data import corpus as corpus_module
from qa_models.training.data import sources

VOCABULARY = Vocabulary(WORDS, {}, buckets=8)
EXAMPLES = make_examples(37, words=(5, 40), unanswerable=0.2) + make_examples(3, 1, (500, 600))


@pytest.fixture(scope="module")
def corpus():
    return corpus_of(EXAMPLES)


@pytest.mark.parametrize("batch_size", [1, 5, 32])
def test_a_pass_scores_each_word_of_each_questions_context_once(corpus, batch_size):
    seen = collections.Counter()
    for row in rows_of(plan_of(corpus, batch_size=batch_size, group_size=4)):
        seen.update((row.question, word) for word in row.scored)
    wanted = collections.Counter((e.question, w) for e in EXAMPLES for w in e.context.split())
    assert seen == wanted
    assert corpus.window_count.max() > 10


def test_each_seed_has_its_own_order(corpus):
    first, second, again = (plan_of(corpus, seed=seed, batch_size=4).contexts for seed in (0, 1, 0))
    assert np.array_equal(first, again) and not np.array_equal(first, second)


def test_a_weight_is_how_often_a_question_is_shown():
    corpus = corpus_of(make_examples(40))._replace(weights=np.repeat([3, 0.5], 20))
    counts = collections.Counter(row.question for row in rows_of(plan_of(corpus)))
    assert sorted(counts.values()) == [1] * 10 + [3] * 20


@pytest.mark.parametrize("parts", [1, 2, 3, 16])
def test_parts_keep_groups_whole_and_fit_their_static_shape(corpus, parts):
    plan = plan_of(corpus, parts, batch_size=12, group_size=3)
    whole = plan_of(corpus, batch_size=12, group_size=3)
    assert np.array_equal(plan.part_splits[::parts], whole.part_splits)
    assert (np.diff(plan.part_splits).reshape(-1, parts).max(axis=1) <= plan.shapes[:, 0]).all()
    found = collections.defaultdict(set)
    for number, groups in enumerate(np.split(plan.groups[:-1], plan.part_splits[1:-1])):
        for group in groups:
            found[number // parts, group].add(number)
    assert {len(numbers) for numbers in found.values()} == {1}


def test_steps_hold_texts_of_like_length_and_about_as_many_words():
    corpus = corpus_of(make_examples(2000, words=(5, 200)), ToyConfig(window=400))
    plan = plan_of(corpus, batch_size=32)
    lengths, sizes = np.diff(plan.context_splits)[:-1], np.diff(plan.part_splits)
    longest = np.maximum.reduceat(lengths, plan.part_splits[:-1])
    assert (longest * sizes).sum() < 1.12 * lengths.sum()
    assert not np.array_equal(longest, np.sort(longest))
    assert sizes.mean() == pytest.approx(32, rel=0.1) and sizes.max() > 3 * np.median(sizes)
    assert np.quantile(longest * sizes, 0.9) < 1.25 * np.median(longest * sizes)


def test_a_word_models_steps_have_like_numbers_of_words_however_many_pieces():
    examples = [
        Example(
            str(n), "when", "mill " + ("xy " * n if n % 2 else "the " * 2 * n), (Span("mill", 0),)
        )
        for n in list(range(40, 80)) * 10
    ]
    plan = plan_of(corpus_of(examples, ToyConfig(window=400)), batch_size=16, shapes=2)
    lengths, sizes = np.diff(plan.context_splits)[:-1], np.diff(plan.part_splits)
    assert (np.maximum.reduceat(lengths, plan.part_splits[:-1]) * sizes).sum() < 1.1 * lengths.sum()


def test_every_answer_of_a_long_text_is_labelled_once_even_across_a_border():
    words = [f"w{number}" for number in range(120)]
    context = "😀 " + " ".join(words) + " ."
    texts = [" ".join(words[first : first + 3]) for first in range(118)]
    examples = [Example(text, text, context, (Span(text, context.index(text)),)) for text in texts]
    corpus = corpus_of(examples)
    assert corpus.context_splits.tolist() == [0, 122]  # Each distinct text is held once.
    groups, straddling = collections.defaultdict(lambda: ({}, {})), 0
    for row in rows_of(plan_of(corpus, 2, group_size=3), 2):
        assert {*row.start, *row.end} <= set(row.scored)
        straddling += len(row.start) > len(row.end)
        for total, own in zip(groups[row.group], (row.start, row.end), strict=True):
            total |= own
    found = [(*start.items(), *end.items()) for start, end in groups.values() if start or end]
    assert sorted(found) == sorted(((a, 1), (b, 1)) for a, b in zip(words, words[2:], strict=False))
    assert straddling


def test_several_answers_share_the_target_and_a_teachers_have_their_own():
    spans = (Span("stone mill", 0), Span("mill", 6))
    examples = [
        Example("soft", "what", "stone mill river", spans, probabilities=(0.5, 0.25)),
        Example("plain", "who", "stone mill river", (Span("river", 11), Span("mill", 6))),
    ]
    assert {
        row.question: (row.start, row.end) for row in rows_of(plan_of(corpus_of(examples)))
    } == {
        "what": ({"stone": 0.5, "mill": 0.25}, {"mill": 0.75}),
        "who": ({"river": 0.5, "mill": 0.5}, {"river": 0.5, "mill": 0.5}),
    }


@pytest.mark.parametrize("text, word", [("mill", "mill"), ("lake", "lake"), ("1", "hill")])
def test_a_label_is_on_the_texts_own_word_and_not_on_a_copy(text, word):
    context = "mill | stone | river\nroad | lake | sea\n\n1. hill\n2. wood"
    example = Example("a", "what", context, (Span(text, context.index(text)),))
    rows = rows_of(plan_of(corpus_of([EXAMPLES[0], example], ToyConfig(window=128))))
    assert [(r.start, r.end) for r in rows if r.question == "what"] == [({word: 1}, {word: 1})]


def test_static_steps_have_few_shapes_no_strings_and_the_same_labels():
    examples = [*EXAMPLES, *make_examples(600, 3, (1, 200))]
    examples[0] = dataclasses.replace(examples[0], question="the mill " * 40)
    plan = plan_of(corpus_of(examples, ToyConfig(window=400)), 4, batch_size=24)
    steps = steps_of(plan, 4, static=True)
    parts = [part for step in steps for part in step]
    assert all(array.dtype != object for array in tf.nest.flatten(parts[0]))
    assert 5 <= len({tuple(x.shape for x in tf.nest.flatten(part)) for part in parts}) <= 8
    assert sum(part.targets.end.sum() for part in parts) == sum(bool(e.answers) for e in examples)
    assert np.allclose([sum(part.share for part in step) for step in steps], 1)
    assert rows_of(plan, 4, static=True) == rows_of(plan, 4)


@pytest.mark.parametrize("shapes", [2, 4])
def test_fewer_shapes_can_be_asked_for(shapes):
    examples = make_examples(600, 3, (1, 200))
    examples[0] = dataclasses.replace(examples[0], question="the mill " * 40)
    plan = plan_of(corpus_of(examples, ToyConfig(window=400)), batch_size=24, shapes=shapes)
    assert len(np.unique(plan.shapes, axis=0)) in (shapes - 1, shapes)


def test_tokenising_in_chunks_changes_nothing(corpus, monkeypatch):
    monkeypatch.setattr(corpus_module, "_CHARACTERS_AT_ONCE", 3000)
    monkeypatch.setattr(corpus_module, "_WORDS_AT_ONCE", 60)
    chunked = corpus_of(EXAMPLES)
    assert np.array_equal(chunked.lexicon.keys[chunked.words], corpus.lexicon.keys[corpus.words])
    assert np.array_equal(chunked.answers, corpus.answers)


def test_a_transformers_windows_leave_room_for_the_question():
    config = models.TransformerConfig(max_sequence_length=128, overlap=32)
    long = make_examples(1, words=(300, 300))[0]
    examples = [dataclasses.replace(long, question="mill " * size) for size in (1, 40, 61)]
    corpus = corpus_of(examples, config)
    for index, size in enumerate((1, 40, 61)):
        own = corpus.first_window[index] + np.arange(corpus.window_count[index])
        windows = corpus.windows._make(field[own] for field in corpus.windows)
        assert corpus.pieces(np.stack(windows[1:3], axis=1)).max() + size + 3 <= 128
        assert (windows.scored_end - windows.scored_begin).sum() == 302
    with pytest.raises(InputError, match="'q0': its question has over 61 word pieces"):
        corpus_of([dataclasses.replace(long, question="mill " * 62)], config)


@pytest.mark.parametrize(
    ("example", "message"),
    [
        (Example("x", " ", "stone"), "question is blank"),
        (Example("x", "what", "\u200b"), "context is blank"),
        (Example("x", "what", "stone mill", (Span("mill", 0),)), "answer 'mill' is not at"),
        (Example("x", "what", "stone mill", (Span(" ", 5),)), "answer is blank"),
        (Example("x", "what", "mill", (Span("mill", 0),), probabilities=(2,)), "answers need"),
    ],
)
def test_an_unusable_example_is_named(example, message):
    with pytest.raises(InputError, match=f"'x': its {message}"):
        sources.check(example)


def test_plain_fit_learns_from_make_dataset():
    table = np.zeros((VOCABULARY.size, 2), "float32")
    run = Run(models.build(ToyConfig(), table), VOCABULARY, table)
    dataset = make_dataset(EXAMPLES, run, batch_size=8)
    run.model.compile(optimizer=keras.optimizers.Adam(0.1))
    losses = run.model.fit(dataset, epochs=3, shuffle=False, verbose=0).history["loss"]
    assert losses[-1] < losses[0] / 2
