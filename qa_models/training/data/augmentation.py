"""Varies what a pass shows: crops, distracting sentences, negatives, case and wording."""

import dataclasses
from collections.abc import Sequence
from random import Random

import numpy as np

from qa_models.inference.checks import is_blank
from qa_models.query_noise import add_query_noise
from qa_models.training.data.corpus import AS_WRITTEN, LOWER, UPPER, Corpus
from qa_models.training.data.negatives import Negatives
from qa_models.training.data.ragged import enclosing, expand, ranks_of
from qa_models.training.data.rows import Rows, all_windows, repeat_by_weight
from qa_models.training.settings import Settings
from tfrecords import Example

_NEIGHBOURS = (0.5, 0.3)  # How often a crop keeps the sentence before the answer's, and after.
# Shares of the changes of case: all is lower-cased; the question is; the question is in capitals.
_ALL_LOWER, _QUESTION_LOWER = 0.2, 0.6
_TERSE = 0.2  # The share of reworded questions that lose their articles and auxiliary verbs.


def draw_rows(corpus: Corpus, settings: Settings, random: np.random.Generator) -> Rows:
    """One pass over the corpus. Only a context that fits one window is cropped or added to."""
    asked = repeat_by_weight(corpus, random)
    wanted = np.floor(settings.distractors + random.random(len(asked))).astype(int)
    wanted = np.minimum(wanted, settings.largest_group - 1)
    rows, firsts = all_windows(corpus, asked, settings.largest_group - wanted)

    def some(indices: np.ndarray, share: float) -> np.ndarray:
        return indices[random.random(len(indices)) < share]

    whole = firsts[corpus.window_count[asked] == 1]
    _crop(rows, some(whole, settings.crops), corpus, random)
    if not (settings.distractors or settings.distracting_sentences or settings.random_negatives):
        return rows

    negatives, lengths = Negatives(corpus, random), corpus.pieces(rows.window)
    chosen = some(whole, settings.distracting_sentences)
    extra = negatives.find(rows.question[chosen], None, hard=True)
    fits = lengths[chosen] + corpus.pieces(extra) <= corpus.window_size[rows.question[chosen]]
    rows.extra[chosen] = extra * fits[:, None]

    def negative(indices: np.ndarray, groups: np.ndarray, hard: bool) -> Rows:
        found = negatives.find(rows.question[indices], lengths[indices], hard)
        return Rows.plain(rows.question[indices], groups, found, found).take(
            corpus.pieces(found) > 0
        )

    joined, alone = firsts[ranks_of(wanted)[0]], some(firsts, settings.random_negatives)
    hard = negative(joined, rows.group[joined], hard=True)
    return rows.join(hard).join(negative(alone, rows.group[-1] + 1 + np.arange(len(alone)), False))


def _crop(rows: Rows, chosen: np.ndarray, corpus: Corpus, random: np.random.Generator) -> None:
    """Keeps a few sentences around the likeliest answer, or anywhere if there is none."""
    answers, limits = corpus.answers[rows.question[chosen]], rows.window[chosen]
    cores = np.where(answers[:, 0] >= 0, answers[:, 0], random.integers(*limits.T)[:, None])
    for side, step in enumerate((-1, 0)):
        border = enclosing(corpus.sentence_splits, cores[:, side])[:, side]
        widened = (border + step).clip(limits[:, 0], limits[:, 1] - 1)
        widened = enclosing(corpus.sentence_splits, widened)[:, side]
        cores[:, side] = np.where(random.random(len(chosen)) < _NEIGHBOURS[side], widened, border)
    rows.window[chosen] = rows.scored[chosen] = cores
    # The answers that are left keep the probability that there is one.
    probabilities = corpus.probabilities[rows.question[chosen]]
    is_kept = (answers[..., 0] >= cores[:, :1]) & (answers[..., 1] < cores[:, 1:])
    kept = np.sum(probabilities * is_kept, axis=1)
    rows.scale[chosen] = probabilities.sum(axis=1) / np.maximum(kept, 1e-9)


def draw_cases(
    groups: np.ndarray, share: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Columns of `Corpus.cases` for each row's context and question, alike within a group."""
    draws = random.random(groups.max() + 1)[groups]
    is_lower = draws < share * (_ALL_LOWER + _QUESTION_LOWER)
    question = np.select([is_lower, draws < share], [LOWER, UPPER], AS_WRITTEN)
    return np.where(draws < share * _ALL_LOWER, LOWER, AS_WRITTEN), question


def add_question_noise(
    examples: Sequence[Example], settings: Settings, pass_index: int, max_pieces: int | None
) -> list[Example]:
    """Returns `examples` with query noise that depends only on `settings` and `pass_index`.

    A question stays clean if its noisy form is blank, or could exceed `max_pieces` word pieces.
    """
    rng, noisy_examples = Random(f"{settings.seed}/{pass_index}"), []
    for example in examples:
        question = add_query_noise(example.question, rng, settings.noise_rates)
        if is_blank(question) or (max_pieces is not None and len(question.encode()) > max_pieces):
            question = example.question
        noisy_examples.append(dataclasses.replace(example, question=question))
    return noisy_examples


def reword(
    rows: Rows, corpus: Corpus, share: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The rows' questions end to end, and their lengths. Some are as typed into a search box."""
    ranges = corpus.questions[rows.question]
    ids, (row, rank) = corpus.words[expand(ranges)], ranks_of(ranges[:, 1] - ranges[:, 0])
    draws = random.random(rows.group.max() + 1)[rows.group][row]
    is_dropped = (corpus.is_question_mark[ids] & (draws < share)) | (
        corpus.is_filler[ids] & (draws < share * _TERSE)
    )
    is_kept = ~is_dropped | (rank == 0)
    return ids[is_kept], np.bincount(row[is_kept])
