"""A shard's examples as word ids and windows, from which batches are laid out."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from qa_models.inference.pretokens import join_tokens
from qa_models.inference.retrieval import ASKING
from qa_models.models import ModelConfig
from qa_models.text.encoder import Encoder
from qa_models.text.layout import split_texts
from qa_models.text.lexicon import Lexicon
from qa_models.text.sentences import number_sentences
from qa_models.text.windows import Windows, cut_windows
from qa_models.text.words import Tokens, changes, split_words, to_tensor
from qa_models.training.data.ragged import ranks_of, splits_of
from qa_models.training.data.sources import refusal
from tfrecords import Example

AS_WRITTEN, LOWER, UPPER = range(3)
_CHARACTERS_AT_ONCE = 1_000_000
_WORDS_AT_ONCE = 20_000
# Questions share a context's windows if they leave it the same room, to this many pieces.
_QUESTION_ROUNDING = 16
_FILLERS = r"(?i)\s?(is|are|was|were|do|does|did|has|have|the|an?)"


class Corpus(NamedTuple):
    """Each distinct text, tokenised once. A *range* is a first position and one past the last.

    Attributes:
        lexicon: The distinct words.
        cases: `[distinct, 3]` a word's row `AS_WRITTEN`, in `LOWER` case and in `UPPER` case.
        is_filler: `[distinct]` whether a terse question would leave a word out.
        is_question_mark: `[distinct]`.
        is_asking: `[distinct]` whether it is one like "what", which tells nothing of the subject.
        words: `[words]` the lexicon's rows for all contexts, then all questions, end to end.
        borders: `[words + 1]` the number of pieces before each position.
        context_splits: The position where each context begins, and where the last ends.
        sentence_splits: The same for their sentences.
        windows: The contexts' windows.
        questions: `[questions, 2]` the range of each question's own words.
        first_window: `[questions]` the first of a question's consecutive `windows`.
        window_count: `[questions]` how many it has.
        window_size: `[questions]` the most pieces that the model reads beside it.
        answers: `[questions, most, 2]` the positions of the first and last word of each answer,
            likeliest first. -1 pads.
        probabilities: `[questions, most]` each answer's share of the target.
        weights: `[questions]` how often an epoch shows each.
    """

    lexicon: Lexicon
    cases: np.ndarray
    is_filler: np.ndarray
    is_question_mark: np.ndarray
    is_asking: np.ndarray
    words: np.ndarray
    borders: np.ndarray
    context_splits: np.ndarray
    sentence_splits: np.ndarray
    windows: Windows
    questions: np.ndarray
    first_window: np.ndarray
    window_count: np.ndarray
    window_size: np.ndarray
    answers: np.ndarray
    probabilities: np.ndarray
    weights: np.ndarray

    def pieces(self, ranges: np.ndarray) -> np.ndarray:
        """The length in word pieces of `[..., 2]` ranges."""
        return self.borders[ranges[..., 1]] - self.borders[ranges[..., 0]]


def build_corpus(
    examples: Sequence[Example], encoder: Encoder, config: ModelConfig, weights: np.ndarray
) -> Corpus:
    """Tokenises checked `examples`, and cuts their contexts into the windows of `config`."""
    contexts: dict[str, int] = {}
    questions: dict[str, int] = {}
    context = np.array([contexts.setdefault(e.context, len(contexts)) for e in examples])
    question = np.array([questions.setdefault(e.question, len(questions)) for e in examples])
    question += len(contexts)
    with tf.device("CPU"):
        rows: dict[bytes, int] = {}
        parts: Iterator[Tokens]
        parts = itertools.chain(_split([*contexts], split_texts), _split([*questions], split_words))
        if encoder.joins_words:
            parts = (join_tokens(tokens, encoder.own_pieces) for tokens in parts)
        columns = zip(*(_columns(tokens, rows) for tokens in parts), strict=True)
        words, lengths, starts, ends, opens_sentence = map(np.concatenate, columns)
        splits = splits_of(lengths)
        spellings = tf.constant(np.array(list(rows), object), tf.string)
        lexicon, cases = _encode(rows, np.unique(words[splits[len(contexts)] :]), encoder)

        borders = splits_of(lexicon.counts[words])
        pieces = np.diff(borders[splits])
        _refuse(examples, pieces[question] == 0, "its question is blank")
        _refuse(examples, pieces[context] == 0, "its context is blank")
        sizes = _window_sizes(examples, pieces[question], config)
        shared = np.where(pieces[context] <= sizes, config.window, sizes)
        cuts, cut = np.unique(np.stack([context, shared], axis=1), axis=0, return_inverse=True)
        windows = _cut(lexicon.counts[words], splits, cuts[:, 0], cuts[:, 1], config.overlap)
        is_filler, is_question_mark, is_asking = (
            tf.strings.regex_full_match(spellings, pattern).numpy()
            for pattern in (_FILLERS, r"\s?\?", ASKING)
        )

    context_splits = splits[: len(contexts) + 1]
    answers, probabilities = _answers(examples, context, context_splits, starts, ends)
    return Corpus(
        lexicon=lexicon,
        cases=cases,
        is_filler=is_filler,
        is_question_mark=is_question_mark,
        is_asking=is_asking,
        words=words,
        borders=borders,
        context_splits=context_splits,
        sentence_splits=np.flatnonzero(opens_sentence[: context_splits[-1] + 1]),
        windows=windows,
        questions=np.stack([splits[question], splits[question + 1]], axis=1),
        first_window=np.searchsorted(windows.text, cut),
        window_count=np.bincount(windows.text)[cut],
        window_size=sizes,
        answers=answers,
        probabilities=probabilities,
        weights=weights,
    )


def _split(texts: list[str], split: Callable[[tf.Tensor], Tokens]) -> Iterator[Tokens]:
    first = size = 0
    for index, text in enumerate(texts, start=1):
        size += len(text)
        if size >= _CHARACTERS_AT_ONCE or index == len(texts):
            yield split(to_tensor(texts[first:index]))
            first, size = index, 0


def _columns(tokens: Tokens, rows: dict[bytes, int]) -> tuple[np.ndarray, ...]:
    """Adds new words to `rows`. Gives ids, each text's length, offsets, and sentences' openings."""
    known = np.array([rows.setdefault(w, len(rows)) for w in tokens.distinct.numpy()], np.int32)
    opens = changes(number_sentences(tokens.distinct, tokens.ids))
    rest = tokens.ids.row_lengths(), tokens.starts.values, tokens.ends.values, opens
    return known[tokens.ids.values.numpy()], *(column.numpy() for column in rest)


def _encode(
    rows: dict[bytes, int], in_questions: np.ndarray, encoder: Encoder
) -> tuple[Lexicon, np.ndarray]:
    """The lexicon of `rows` and their other cases, and `Corpus.cases`."""
    words = [word.decode() for word in rows]
    cases = np.repeat(np.arange(len(words), dtype=np.int32)[:, None], 3, axis=1)
    cases[:, LOWER] = [rows.setdefault(word.lower().encode(), len(rows)) for word in words]
    upper = (words[index].upper().encode() for index in in_questions)
    cases[in_questions, UPPER] = [rows.setdefault(word, len(rows)) for word in upper]
    distinct = np.array(list(rows), object)
    parts = [
        encoder(tf.constant(distinct[first : first + _WORDS_AT_ONCE], tf.string))
        for first in range(0, max(1, len(distinct)), _WORDS_AT_ONCE)
    ]
    lexicon = Lexicon(*map(np.concatenate, zip(*parts, strict=True)))
    # A form with more pieces might not fit its window.
    fits = lexicon.counts[cases] <= lexicon.counts[cases[:, :1]]
    return lexicon, np.where(fits, cases, cases[:, :1])


def _window_sizes(
    examples: Sequence[Example], pieces: np.ndarray, config: ModelConfig
) -> np.ndarray:
    """The size of the windows beside questions of `pieces` pieces."""
    rounded = -(-pieces // _QUESTION_ROUNDING) * _QUESTION_ROUNDING
    if (limit := config.max_question_pieces) is not None:
        _refuse(examples, pieces > limit, f"its question has over {limit} word pieces")
        rounded = np.minimum(rounded, limit)
    return np.broadcast_to(config.window_beside(rounded), pieces.shape)


def _cut(
    counts: np.ndarray, splits: np.ndarray, texts: np.ndarray, sizes: np.ndarray, overlap: int
) -> Windows:
    """Windows over each of `texts` at its size. `Windows.text` indexes `texts`."""
    lengths = np.diff(splits)[texts]
    text, rank = ranks_of(lengths)
    gathered = counts[splits[texts][text] + rank]
    gathered = tf.RaggedTensor.from_row_lengths(gathered, np.int32(lengths), validate=False)
    text, *positions = (field.numpy() for field in cut_windows(gathered, np.int32(sizes), overlap))
    shift = (splits[texts] - splits_of(lengths)[:-1])[text]
    return Windows(text, *(field + shift for field in positions))


def _answers(
    examples: Sequence[Example],
    context: np.ndarray,
    splits: np.ndarray,
    starts: np.ndarray,
    ends: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """`Corpus.answers` and `Corpus.probabilities`. Several right answers share the target."""
    given = [e.answers if e.labelled else () for e in examples]
    question, rank = ranks_of(np.array([len(answers) for answers in given]))
    spans = np.array([(a.start, a.end) for answers in given for a in answers], int).reshape(-1, 2)
    # Offsets are made to count on from one context to the next, past the words that layout adds.
    real = np.flatnonzero((ends > starts)[: splits[-1]])
    origins = (splits.searchsorted(real, "right") - 1) << 32
    spans += context[question, None] << 32
    # An answer that is only a bullet or a table's bar has no word, and takes the nearest.
    final = real.searchsorted(splits[context[question] + 1]) - 1
    first = np.minimum((origins + ends[real]).searchsorted(spans[:, 0], "right"), final)
    last = np.maximum((origins + starts[real]).searchsorted(spans[:, 1]) - 1, first)

    answers = np.full((len(examples), rank.max(initial=0) + 1, 2), -1)
    answers[question, rank] = real[np.stack([first, last], axis=1)]
    probabilities = np.zeros(answers.shape[:2], np.float32)
    probabilities[question, rank] = [
        example.probabilities[index] if example.probabilities else 1 / len(own)
        for example, own in zip(examples, given, strict=True)
        for index in range(len(own))
    ]
    return answers, probabilities


def _refuse(examples: Sequence[Example], faulty: np.ndarray, reason: str) -> None:
    if faulty.any():
        raise refusal(examples[int(faulty.argmax())], reason)
