"""Scores the words of passages of any length."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

from qa_models.backends import Ragged, Tensor, ops
from qa_models.inference.passages import Passages
from qa_models.inference.pretokens import join_pretokens
from qa_models.inference.refusals import refuse_outside
from qa_models.text.batch import Batch, SpanLogits
from qa_models.text.encoder import Encoder
from qa_models.text.lexicon import Lexicon
from qa_models.text.vocabulary import Vocabulary
from qa_models.text.windows import Windows, cut_windows

_MAX_INT32 = 2**31 - 1


class Scorer(abc.ABC):
    """Gives each word of some passages its log-odds of starting and of ending the answer.

    Attributes:
        encoder: The encoder whose stems retrieval from a long text uses.
    """

    encoder: Encoder

    @abc.abstractmethod
    def __call__(self, passages: Passages, max_words: Tensor) -> tuple[Tensor, Tensor]:
        """Returns flat start and end log-odds. `max_words` is each question's answer limit."""

    @abc.abstractmethod
    def get_resources(self) -> list[Any]:
        """Returns the lookup tables and variables, which a SavedModel must track."""


class WindowedPassages(NamedTuple):
    """Passages that are encoded and cut into windows for one model.

    Attributes:
        windows: The windows. Here `windows.text` is the index of a window's question.
        lexicon: The features of the words that `questions` and `word_ids` index.
        questions: `[questions, (words)]` ids.
        word_ids: The flat ids of the passages' words.
    """

    windows: Windows
    lexicon: Lexicon
    questions: Ragged
    word_ids: Tensor

    def build_batch(self, windows: Windows) -> Batch:
        """Returns the model's input for a subset of the windows."""
        starts = ops.gather(self.questions.row_starts(), windows.text)
        ends = ops.gather(self.questions.row_limits(), windows.text)
        question_windows = Windows(windows.text, starts, ends, starts, ends)
        return Batch(
            context=self.lexicon.words(_gather_padded(self.word_ids, windows)),
            question=self.lexicon.words(_gather_padded(self.questions.values, question_windows)),
        )


class WindowScorer(Scorer):
    """Runs one model over overlapping windows. A subclass supplies the network.

    Args:
        vocabulary: The model's vocabulary.
        get_window_size: Maps the piece counts of questions to the window size beside each.
        overlap: The number of pieces that adjacent windows share.
        max_question_pieces: The longest question that the model can read, or None for no limit.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        get_window_size: Callable[[Tensor], Tensor | int],
        overlap: int,
        max_question_pieces: int | None,
    ) -> None:
        self.encoder = Encoder(vocabulary)
        self.max_question_pieces = max_question_pieces
        self._get_window_size = get_window_size
        self._overlap = overlap

    def __call__(self, passages: Passages, max_words: Tensor) -> tuple[Tensor, Tensor]:
        log_odds, _ = self.score(passages)
        return log_odds[:, 0], log_odds[:, 1]

    def get_resources(self) -> list[Any]:
        return self.encoder.get_tables()

    def score(self, passages: Passages) -> tuple[Tensor, Tensor]:
        """Runs the model.

        Returns:
            `[words, 2]` start and end log-odds, and `[questions]` the maximum relevance logit of
            each question's windows. It is `MASKED` for a question without windows, and for all
            questions if the network does not compute relevance.
        """
        if not self.encoder.joins_words:
            return self._score_windows(self._cut_windows(passages))
        passages, joined = join_pretokens(passages, self.encoder.own_pieces)
        log_odds, relevance = self._score_windows(self._cut_windows(passages))
        return joined.spread(log_odds), relevance

    def can_read(self, passages: Passages) -> Tensor:
        """Returns a `[questions]` mask of the questions that are short enough for the model."""
        questions = passages._replace(
            ids=passages.ids[:0], question_index=passages.question_index[:0]
        )
        if self.encoder.joins_words:
            questions, _ = join_pretokens(questions, self.encoder.own_pieces)
        else:
            questions = questions.pruned()
        piece_counts = _count_pieces(self.encoder(questions.distinct), questions.questions)
        return piece_counts <= (self.max_question_pieces or _MAX_INT32)

    @abc.abstractmethod
    def _score_windows(self, passages: WindowedPassages) -> tuple[Tensor, Tensor]:
        """Runs the network on every window. The result is as in `score`."""

    def _cut_windows(self, passages: Passages) -> WindowedPassages:
        lexicon = self.encoder(passages.distinct)
        question_pieces = _count_pieces(lexicon, passages.questions)
        if self.max_question_pieces:
            passage_counts = ops.bincount(
                passages.question_index, minlength=ops.size(question_pieces)
            )
            question_pieces = ops.where(passage_counts > 0, question_pieces, 0)
            question_pieces = refuse_outside(
                question_pieces, 0, self.max_question_pieces, "question", "word pieces"
            )
        windows = cut_windows(
            passages.ids.with_values(ops.gather(lexicon.counts, passages.ids.values)),
            self._get_window_size(ops.gather(question_pieces, passages.question_index)),
            self._overlap,
        )
        windows = windows._replace(text=ops.gather(passages.question_index, windows.text))
        return WindowedPassages(windows, lexicon, passages.questions, passages.ids.values)


def select_scored_words(windows: Windows, logits: SpanLogits) -> tuple[Tensor, Tensor]:
    """Returns the flat indices of the words that `windows` score, and their `[n, 2]` log-odds."""
    word_indices, _, is_scored = windows.grid()
    cells = ops.find_nonzero(ops.reshape(is_scored, [-1]))
    log_odds = ops.reshape(ops.stack(logits.odds(), axis=-1), [-1, 2])
    return ops.gather(ops.reshape(word_indices, [-1]), cells), ops.gather(log_odds, cells)


def _count_pieces(lexicon: Lexicon, texts: Ragged) -> Tensor:
    """Returns the number of word pieces in each text."""
    counts = ops.gather(lexicon.counts, texts.values)
    return ops.unsorted_segment_sum(counts, texts.value_rowids(), texts.nrows())


def _gather_padded(word_ids: Tensor, windows: Windows) -> Tensor:
    """Returns `[windows, width]` the ids in each window, padded with -1."""
    word_indices, mask, _ = windows.grid()
    return ops.where(mask, ops.gather(word_ids, word_indices), -1)
