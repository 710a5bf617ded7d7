"""Judges the relevance of passages and finds their answers in one pass, without TensorFlow."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qa_models.backends import use_backend
from qa_models.inference import limits
from qa_models.inference.answer import Answer
from qa_models.inference.litert_scorer import LiteRtScorer, build_litert_scorer
from qa_models.inference.pipeline import AnswerPipeline
from qa_models.inference.refusals import as_input_errors
from qa_models.inference.retrieval import EVERYTHING
from qa_models.parallel import compute_once
from qa_models.storage.metadata import PRETRAINED
from qa_models.storage.model_files import Calibration, read_model
from qa_models.text.words import split_words, to_tensor


class PassageReading(NamedTuple):
    """The model's judgement of one text.

    Attributes:
        relevance_logit: The uncalibrated logit that the text answers the question: the maximum
            over the text's windows. It is -30,000 if the text or the question has no words.
        answers: The best spans, best first, with offsets into the text. A score is the
            uncalibrated p(start) * p(end), where each factor is normalised over the text's words
            and "no answer". The list is never shortened by abstention.
    """

    relevance_logit: float
    answers: list[Answer]


class PassageReader:
    """Reads each of several texts independently. It is thread-safe, and usable after a fork.

    Args:
        scorer: A transformer with a relevance head.
    """

    def __init__(self, scorer: LiteRtScorer) -> None:
        self._scorer = scorer
        self._pipeline = AnswerPipeline(scorer, Calibration(), abstains=False)

    def read(
        self, question: str, texts: Sequence[str], top_k: int, max_answer_words: int
    ) -> list[PassageReading]:
        """Returns one reading for each text.

        Args:
            question: The question. If it exceeds the model's limit (317 word pieces for the
                bundled model), only the leading words that fit are read.
            texts: The passages. Each is read in full, with layout analysis.
            top_k: The maximum number of answers for each text.
            max_answer_words: The maximum number of words in an answer.
        """
        text_count = len(texts)
        with use_backend("numpy"), as_input_errors():
            # Each text gets a copy of the question, so that it is normalised separately.
            questions = to_tensor([self._truncate_question(question)] * text_count)
            words = self._pipeline.split(to_tensor(texts))
            selection = self._pipeline.select_words(
                questions, words, np.arange(text_count), EVERYTHING
            )
            log_odds, relevance = self._scorer.score(selection.passages)
            results = self._pipeline.find_answers(
                selection,
                (log_odds[:, 0], log_odds[:, 1]),
                top_k,
                np.full(text_count, max_answer_words),
                abstain=False,
            )
        readings = []
        for row, text in enumerate(texts):
            is_found = results["found"][row]
            columns = (results[name][row, is_found].tolist() for name in ("start", "end", "score"))
            answers = [
                Answer(text[start:end], start, end, score)
                for start, end, score in zip(*columns, strict=True)
            ]
            readings.append(PassageReading(float(relevance[row]), answers))
        return readings

    def _truncate_question(self, question: str) -> str:
        """Returns the longest prefix of whole words that the model accepts."""
        tokens = split_words(to_tensor([question]))
        piece_counts = self._scorer.encoder(tokens.distinct).counts[tokens.ids.values]
        max_pieces = self._scorer.max_question_pieces or limits.MAX_QUESTION_WORDS
        word_count = np.count_nonzero(piece_counts.cumsum() <= max_pieces)
        return question[: tokens.ends.values[word_count - 1]] if word_count else ""


@compute_once
def load_passage_reader() -> PassageReader:
    """Returns the process's one reader of the bundled "minilm" model, loading it on first use."""
    with use_backend("numpy"):
        return PassageReader(build_litert_scorer(read_model(PRETRAINED / "minilm"), quantize=True))
