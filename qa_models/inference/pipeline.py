"""The one path from strings to answers, on either backend."""

import math
from typing import NamedTuple

from qa_models.backends import Tensor, ops
from qa_models.inference import limits
from qa_models.inference.calibration import calibrate
from qa_models.inference.passages import Passages, segment_logsumexp
from qa_models.inference.refusals import refuse_outside
from qa_models.inference.retrieval import retrieve
from qa_models.inference.scorer import Scorer
from qa_models.inference.span_search import NONE, best_spans
from qa_models.storage.model_files import Calibration
from qa_models.text.encoder import fold
from qa_models.text.layout import split_texts
from qa_models.text.words import split_words, without_leads

Tensors = dict[str, Tensor]


class Selection(NamedTuple):
    """The words that the model reads.

    Attributes:
        passages: Those words, with their questions.
        word_indices: The flat index of each among the words of the whole texts.
        text_indices: The index of each word's text.
        starts: The offset of each word in its text.
        ends: The offset just past it.
    """

    passages: Passages
    word_indices: Tensor
    text_indices: Tensor
    starts: Tensor
    ends: Tensor


class AnswerPipeline:
    """Tokenises texts, selects what to read, scores it and searches for spans.

    `split` and `read` are separate so that documents can be split once for many questions. They
    take and return plain tensors, so that they can be a SavedModel's functions.

    Args:
        scorer: The model or models.
        calibration: Maps a span's probability to its score.
        abstains: Whether "no answer" may win by default.
        margin: When abstaining, the log-odds by which a span must exceed "no answer".
        threshold: If set, the probability that a span must exceed instead.
    """

    def __init__(
        self,
        scorer: Scorer,
        calibration: Calibration,
        abstains: bool,
        margin: float = 0.0,
        threshold: float | None = None,
    ) -> None:
        self.abstains = abstains
        self._scorer = scorer
        self._calibration = calibration
        self._margin = margin
        self._threshold = threshold

    def split(self, texts: Tensor) -> Tensors:
        """Returns the words of a vector of contexts: the fields of `Tokens`, flattened."""
        tokens = split_texts(_check_length(texts, "context"))
        return {
            "distinct": tokens.distinct,
            "ids": tokens.ids.values,
            "splits": tokens.ids.row_splits,
            "starts": tokens.starts.values,
            "ends": tokens.ends.values,
        }

    def read(
        self,
        questions: Tensor,
        texts: Tensors,
        question_index: Tensor,
        top_k: Tensor,
        max_words: Tensor,
        read_words: Tensor,
        abstain: Tensor,
    ) -> Tensors:
        """Answers questions.

        Args:
            questions: `[questions]` strings.
            texts: The result of `split`.
            question_index: `[texts]` the question that each text is for, in ascending order.
            top_k: The number of answers for each question.
            max_words: `[questions]` the maximum number of words in an answer.
            read_words: The maximum number of words that the model reads for a question.
            abstain: Whether to omit answers that are less likely than "no answer".

        Returns:
            `found`, `text` (the index), `start`, `end` and `score`, each `[questions, top_k]`; and
            for the words that were read, their flat `positions` and their `start_logits` and
            `end_logits` as log-probabilities.
        """
        selection = self.select_words(questions, texts, question_index, read_words)
        log_odds = self._scorer(selection.passages, max_words)
        return self.find_answers(selection, log_odds, top_k, max_words, abstain)

    def select_words(
        self, questions: Tensor, texts: Tensors, question_index: Tensor, read_words: Tensor
    ) -> Selection:
        """Returns the words to score. The arguments are as in `read`."""
        passages = _build_passages(questions, texts, question_index)
        has_question = passages.questions.row_lengths() > 0
        is_selected = retrieve(passages, self._hash_stems, read_words)
        is_selected &= ops.gather(has_question, passages.word_question_index())
        selected, word_indices = passages.keep(is_selected)
        return Selection(
            passages=selected.pruned(),  # Only the words that are read need encoding.
            word_indices=word_indices,
            text_indices=ops.gather(passages.ids.value_rowids(), word_indices),
            starts=ops.gather(texts["starts"], word_indices),
            ends=ops.gather(texts["ends"], word_indices),
        )

    def find_answers(
        self,
        selection: Selection,
        log_odds: tuple[Tensor, Tensor],
        top_k: Tensor,
        max_words: Tensor,
        abstain: Tensor,
    ) -> Tensors:
        """Returns the result of `read`, given the flat start and end log-odds of `selection`."""
        passages = selection.passages
        log_totals = [passages.log_total(side) for side in log_odds]
        log_probabilities = [
            side - ops.gather(log_total, passages.word_question_index())
            for side, log_total in zip(log_odds, log_totals, strict=True)
        ]
        start, end = _merge_inserted_words(log_probabilities, selection)
        spans = best_spans(passages, start, end, top_k, max_words)
        if self._threshold:
            min_value = math.log(self._threshold)
        else:
            min_value = self._margin - ops.add_n(log_totals)[:, None]
        is_found = spans.value > ops.where(abstain, min_value, NONE)

        def gather_found(values: Tensor, word_indices: Tensor) -> Tensor:
            return ops.where(is_found, ops.gather(ops.pad(values, [[0, 1]]), word_indices), 0)

        return {
            "found": is_found,
            "text": gather_found(selection.text_indices, spans.first),
            "start": gather_found(selection.starts, spans.first),
            "end": gather_found(selection.ends, spans.last),
            "score": ops.where(is_found, calibrate(spans.value, self._calibration), 0.0),
            "positions": selection.word_indices,
            "start_logits": start,
            "end_logits": end,
        }

    def _hash_stems(self, words: Tensor) -> Tensor:
        return ops.hash_strings(self._scorer.encoder.stem(fold(without_leads(words))), 2**31)


def _build_passages(questions: Tensor, texts: Tensors, question_index: Tensor) -> Passages:
    tokens = split_words(_check_length(questions, "question"))
    question_ids = refuse_outside(
        tokens.ids.row_lengths(),
        0,
        limits.MAX_QUESTION_WORDS,
        "question",
        "words",
        result=tokens.ids.values + ops.size(texts["distinct"]),
    )
    return Passages(
        distinct=ops.concat([texts["distinct"], tokens.distinct], axis=0),
        questions=tokens.ids.with_values(question_ids),
        ids=ops.make_ragged(texts["ids"], texts["splits"]),
        question_index=question_index,
    )


def _merge_inserted_words(log_probabilities: list[Tensor], selection: Selection) -> list[Tensor]:
    """Moves the probability of each word that layout analysis inserted to its source word."""
    is_inserted = selection.starts == selection.ends

    def merge_probabilities() -> list[Tensor]:
        text_keys = ops.cast(selection.text_indices, ops.int64) * 2**31
        sources, source_ids = ops.unique(text_keys + ops.cast(selection.starts, ops.int64))
        sums = (
            segment_logsumexp(side, source_ids, ops.size(sources)) for side in log_probabilities
        )
        return [ops.where(is_inserted, NONE, ops.gather(side, source_ids)) for side in sums]

    return ops.cond(ops.reduce_any(is_inserted), merge_probabilities, lambda: log_probabilities)


def _check_length(texts: Tensor, name: str) -> Tensor:
    lengths = ops.count_characters(texts)
    return refuse_outside(
        lengths, 0, limits.MAX_CONTEXT_CHARACTERS, name, "characters", result=texts
    )
