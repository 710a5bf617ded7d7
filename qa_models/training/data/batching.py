"""Packs rows into steps of like length under a token budget, and lays their words out.

A plan depends only on the data, the settings and the seed. So resuming is skipping to a step, and
a step sees the same windows however many devices share it.
"""

from typing import NamedTuple, Self

import numpy as np

from qa_models.models import ModelConfig, TransformerConfig
from qa_models.text.lexicon import Lexicon
from qa_models.training.data import augmentation
from qa_models.training.data.corpus import Corpus
from qa_models.training.data.ragged import expand, ranks_of, splits_of
from qa_models.training.data.rows import Rows
from qa_models.training.settings import Settings

_QUANTILES = (0.15, 0.3, 0.5, 0.7, 0.85, 0.96)
_ROUNDING = 16
_LONG_QUESTION = 128  # The last bucket's questions are padded to a multiple of this.
_MOST_GROWTH = 4  # A step of short windows has at most so many times `batch_size`.
_LENGTH_NOISE = 0.04  # Lengths are blurred by this share, so that batches differ between epochs.


class Buckets(NamedTuple):
    """The shapes of a run's steps, of which the last is for long questions.

    Attributes:
        widths: `[buckets]` the most pieces in a context.
        rows: `[buckets]` the most rows in a step.
        question_width: The most pieces in a question, but in the last bucket.
        by_words: Whether the model's work goes by a context's words, and not by its pieces.
    """

    widths: np.ndarray
    rows: np.ndarray
    question_width: int
    by_words: bool

    @classmethod
    def fit(cls, corpus: Corpus, rows: Rows, settings: Settings, config: ModelConfig) -> Self:
        """Gives every step about the word pieces of `batch_size` mean rows."""
        lengths, window = rows.pieces(corpus), config.window
        chosen = np.linspace(len(_QUANTILES) - 1, -1, settings.shapes - 2, endpoint=False)
        quantiles = np.take(_QUANTILES, np.ceil(chosen).astype(int))
        widths = _round_up(np.quantile(lengths, quantiles), _ROUNDING)
        widths = np.append(np.unique(widths[widths < window]), [window, window])
        budget = settings.batch_size * widths[widths.searchsorted(lengths)].mean()
        most = np.rint(budget / widths).clip(
            settings.largest_group, _MOST_GROWTH * settings.batch_size
        )
        asked = np.quantile(corpus.pieces(corpus.questions), 0.998)
        by_words = not isinstance(config, TransformerConfig)
        return cls(widths, most.astype(int), int(_round_up(asked, _ROUNDING)), by_words)


class Plan(NamedTuple):
    """One pass over a corpus, with the rows in the order of the steps.

    Attributes:
        lexicon: What the ids index.
        contexts: The ids of each row's context, end to end.
        context_splits: `[rows + 2]` where each begins. The last row is a word long, and pads.
        questions: The same for its question.
        question_splits: `[rows + 2]`.
        scored: `[rows + 1, 2]` the range of columns that a row answers for.
        answers: `[rows + 1, most, 2]` the columns of the first and last words of answers, or -1.
        probabilities: `[rows + 1, most]` their share of the target.
        groups: `[rows + 1]` counted from 0 in each step. A group shares one softmax.
        part_splits: `[steps * parts + 1]` where each part of each step begins.
        shapes: `[steps, 3]` the rows, context pieces and question pieces that any part fits.
    """

    lexicon: Lexicon
    contexts: np.ndarray
    context_splits: np.ndarray
    questions: np.ndarray
    question_splits: np.ndarray
    scored: np.ndarray
    answers: np.ndarray
    probabilities: np.ndarray
    groups: np.ndarray
    part_splits: np.ndarray
    shapes: np.ndarray

    @property
    def steps(self) -> int:
        return len(self.shapes)


def make_plan(
    corpus: Corpus, buckets: Buckets, settings: Settings, parts: int, random: np.random.Generator
) -> Plan:
    """Plans a pass in which each step is shared out in so many `parts`."""
    rows = augmentation.draw_rows(corpus, settings, random)
    rows, step, bucket = _pack(rows, corpus, buckets, random)
    context_case, question_case = augmentation.draw_cases(rows.group, settings.case_changes, random)
    questions, asked = augmentation.reword(rows, corpus, settings.rewordings, random)

    goes_first = random.random(len(step)) < 0.5  # The extra sentence.
    ranges = np.stack([rows.window, rows.extra], axis=1)
    ranges = np.where(goes_first[:, None, None], ranges[:, ::-1], ranges)
    extra, lengths = np.diff(rows.extra)[:, 0], np.diff(ranges).sum(axis=(1, 2))
    shift = (extra * goes_first - rows.window[:, 0])[:, None]
    answers = corpus.answers[rows.question]
    scored = rows.scored[:, None, None, :]
    is_scored = (answers >= scored[..., 0]) & (answers < scored[..., 1])
    # In a context of one window an answer is whole or absent, even if a crop cuts it.
    is_alone = (corpus.window_count[rows.question] == 1)[:, None, None]
    is_scored &= ~is_alone | is_scored.all(axis=-1, keepdims=True)

    opens = np.diff(rows.group, prepend=-1) != 0
    groups = np.cumsum(opens) - 1
    slack = (settings.largest_group - 1) * (parts > 1)
    longest = _round_up(corpus.pieces(corpus.questions).max(), _LONG_QUESTION)
    question_widths = np.where(bucket < len(buckets.widths) - 1, buckets.question_width, longest)
    shapes = -(-buckets.rows[bucket] // parts) + slack, buckets.widths[bucket], question_widths

    def padded(values: np.ndarray, filler: int) -> np.ndarray:
        values = np.concatenate([values, np.full((1, *values.shape[1:]), filler, values.dtype)])
        return values.astype(np.float32 if values.dtype.kind == "f" else np.int32)

    contexts = corpus.cases[corpus.words[expand(ranges)], np.repeat(context_case, lengths)]
    one_piece = int(corpus.lexicon.counts.argmin())
    return Plan(
        lexicon=corpus.lexicon,
        contexts=padded(contexts, one_piece),
        context_splits=splits_of(padded(lengths, 1)).astype(np.int32),
        questions=padded(corpus.cases[questions, np.repeat(question_case, asked)], one_piece),
        question_splits=splits_of(padded(asked, 1)).astype(np.int32),
        scored=padded(np.where(extra[:, None], [0, 1] * lengths[:, None], rows.scored + shift), 0),
        answers=padded(np.where(is_scored, answers + shift[..., None], -1), -1),
        probabilities=padded(corpus.probabilities[rows.question] * rows.scale[:, None], 0),
        groups=padded(groups - groups[step.searchsorted(step)], -1),
        part_splits=_share_out(step, opens, parts).astype(np.int32),
        shapes=np.stack(shapes, axis=1).astype(np.int32),
    )


def _pack(
    rows: Rows, corpus: Corpus, buckets: Buckets, random: np.random.Generator
) -> tuple[Rows, np.ndarray, np.ndarray]:
    """The rows in the order of shuffled steps, each row's step, and each step's bucket."""
    rows = rows.take(np.argsort(rows.group, kind="stable"))
    opens, counts = np.unique(rows.group, return_index=True, return_counts=True)[1:]
    lengths = np.maximum.reduceat(rows.pieces(corpus), opens)
    is_long = corpus.pieces(corpus.questions[rows.question[opens]]) > buckets.question_width
    bucket = np.where(is_long, len(buckets.widths) - 1, buckets.widths.searchsorted(lengths))
    if buckets.by_words:
        lengths = np.maximum.reduceat(rows.words(), opens)
    blurred = lengths * random.uniform(1 - _LENGTH_NOISE, 1 + _LENGTH_NOISE, len(lengths))
    order = np.lexsort([-blurred, -bucket])  # A step fills up from the next narrower bucket.

    filled, cuts = splits_of(counts[order]), [0]
    while cuts[-1] < len(order):
        most = filled[cuts[-1]] + buckets.rows[bucket[order[cuts[-1]]]]
        cuts.append(int(filled.searchsorted(most, "right")) - 1)
    shuffled = random.permutation(len(cuts) - 1)

    firsts = np.array(cuts)[shuffled]
    step, rank = ranks_of(np.diff(cuts)[shuffled])
    groups = order[firsts[step] + rank]
    group, rank = ranks_of(counts[groups])
    return rows.take(opens[groups][group] + rank), step[group], bucket[order[firsts]]


def _share_out(step: np.ndarray, opens_group: np.ndarray, parts: int) -> np.ndarray:
    """Splits that share each step's rows out evenly, keeping groups whole."""
    sizes, opens = np.bincount(step), np.flatnonzero(opens_group)
    counts, step = np.diff(opens, append=len(step)), step[opens]
    middles = opens + counts / 2 - splits_of(sizes)[step]
    part = step * parts + (middles * parts / sizes[step]).astype(int)
    return splits_of(np.bincount(part, counts, len(sizes) * parts).astype(int))


def _round_up(values: np.ndarray, step: int) -> np.ndarray:
    return (-(-values // step) * step).astype(int)
