"""Finds text of other contexts that does not hold a question's answer."""

import numpy as np

from qa_models.training.data.corpus import Corpus
from qa_models.training.data.ragged import enclosing

_QUESTION_WORDS, _ANSWER_WORDS = 16, 8  # Only so many of the first are looked at.
_SIMILAR_TRIES, _RANDOM_TRIES = 3, 2


class Negatives:
    """An inverted index of the stems in a corpus's contexts.

    Attributes:
        is_eligible: `[questions]` whether other text can be taken not to answer a question. It
            may well answer one that has no known answer, or one like "What is the total?", which
            has another answer in each text.
    """

    def __init__(self, corpus: Corpus, random: np.random.Generator) -> None:
        self._corpus, self._random = corpus, random
        stem_of_word = np.unique(corpus.lexicon.keys[:, 2], return_inverse=True)[1]
        self._stems, self._size = stem_of_word[corpus.words], corpus.context_splits[-1]
        in_contexts = self._stems[: self._size]
        self._postings = np.sort(in_contexts * self._size + np.arange(self._size))
        counts = np.bincount(in_contexts, minlength=len(stem_of_word))
        self._idf = np.log((self._size + 1) / (counts + 1))
        self._idf[stem_of_word[np.flatnonzero(corpus.is_asking)]] = 0

        # Text that lacks an answer's rarest stem lacks the answer.
        stems = self._first_stems(corpus.answers + np.array([0, 1]), _ANSWER_WORDS)
        rarest = self._idf[stems].argmax(axis=-1)[..., None]
        stems = np.take_along_axis(stems, rarest, axis=-1)[..., 0]
        is_likely = corpus.probabilities >= corpus.probabilities[:, :1] / 2
        self._answer_stems = np.where(is_likely, stems, stems[:, :1])

        has_answer, text = corpus.probabilities.sum(axis=1) >= 0.5, corpus.questions[:, 0]
        pairs = np.unique((text << 32 | stems[:, 0])[has_answer])
        texts, answers = np.unique(pairs >> 32, return_counts=True)
        self.is_eligible = has_answer & np.isin(text, texts[answers == 1])

    def find(self, questions: np.ndarray, pieces: np.ndarray | None, hard: bool) -> np.ndarray:
        """`[questions, 2]` a range for each, which is empty if none was found.

        Args:
            questions: Their indices.
            pieces: The most pieces in each range. None asks for one sentence.
            hard: Whether to look for text that shares the question's rare words.
        """
        corpus = self._corpus
        own = enclosing(corpus.context_splits, corpus.answers[questions, 0, 0].clip(0))[:, None]
        asked = self._first_stems(corpus.questions[questions], _QUESTION_WORDS)
        tries = self._random.integers(self._size, size=(len(questions), _RANDOM_TRIES))
        if hard:
            tries = np.concatenate([self._occurrences(asked, own), tries], axis=1)
        found = sentences = enclosing(corpus.sentence_splits, tries)  # [questions, tries, 2]
        if pieces is not None:
            found = self._grow(sentences, pieces[:, None])

        has_answer = self._holds(found, self._answer_stems[questions]).any(axis=-1)
        is_own = (own[..., 0] <= tries) & (tries < own[..., 1])
        scores = np.ones(tries.shape)
        if hard:
            scores += np.sum(self._holds(sentences, asked) * self._idf[asked][:, None], axis=-1)
        scores *= ~has_answer & ~is_own & self.is_eligible[questions, None]
        best = found[np.arange(len(questions)), scores.argmax(axis=1)]
        return best * scores.any(axis=1, keepdims=True)

    def _first_stems(self, ranges: np.ndarray, count: int) -> np.ndarray:
        """`[..., count]`. A shorter range repeats its last."""
        return self._stems[np.minimum(ranges[..., :1] + np.arange(count), ranges[..., 1:] - 1)]

    def _rank(self, stems: np.ndarray, positions: np.ndarray | int) -> np.ndarray:
        """The index in the postings of each stem's first occurrence from each position on."""
        return self._postings.searchsorted(stems * self._size + positions)

    def _holds(self, ranges: np.ndarray, stems: np.ndarray) -> np.ndarray:
        """`[questions, tries, stems]` whether each range has each stem."""
        stems, ranges = stems[:, None, :], ranges[:, :, None, :]
        ranks = self._rank(stems, ranges[..., 0])
        is_near = self._postings.take(ranks, mode="clip") < stems * self._size + ranges[..., 1]
        return is_near & (ranks < self._size)

    def _occurrences(self, asked: np.ndarray, own: np.ndarray) -> np.ndarray:
        """`[questions, tries]` positions, outside `own`, of some of the rarest stems `asked`."""
        first, before, after, end = (
            self._rank(asked, position) for position in (0, own[..., 0], own[..., 1], self._size)
        )
        elsewhere = (end - first) - (after - before)
        drawn = first + self._random.integers(np.maximum(elsewhere, 1))
        drawn += (after - before) * (drawn >= before)
        scores = (self._idf[asked] + self._random.gumbel(size=asked.shape)) * (elsewhere > 0)
        drawn = np.take_along_axis(drawn, np.argsort(-scores)[:, :_SIMILAR_TRIES], axis=1)
        return self._postings.take(drawn, mode="clip") % self._size

    def _grow(self, cores: np.ndarray, pieces: np.ndarray) -> np.ndarray:
        """Ranges of up to `pieces` pieces around `cores`, each within its context."""
        borders, limits = (
            self._corpus.borders,
            enclosing(self._corpus.context_splits, cores[..., 0]),
        )
        spare = np.maximum(pieces - self._corpus.pieces(cores), 0)
        left = borders[cores[..., 0]] - self._random.integers(spare + 1)
        left = np.maximum(
            np.minimum(left, borders[limits[..., 1]] - pieces), borders[limits[..., 0]]
        )
        begin = borders.searchsorted(left)
        end = borders.searchsorted(borders[begin] + pieces, "right") - 1
        return np.stack([begin, np.minimum(end, limits[..., 1])], axis=-1)
