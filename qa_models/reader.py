"""Answers questions from Python."""

import dataclasses
import functools
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from etils import epath

from qa_models.documents import Document
from qa_models.inference import checks
from qa_models.inference.answer import Answer, WordLogits
from qa_models.inference.limits import DEFAULT_ANSWER_WORDS, MAX_CONTEXT_CHARACTERS
from qa_models.inference.retrieval import EVERYTHING, READ_WORDS
from qa_models.inference.runtime import ANSWER_COLUMNS, WARM_UP_ROW, Arrays, ReadOptions, Runtime
from qa_models.retrieval import ranking
from qa_models.retrieval.chunking import attach_passage
from qa_models.retrieval.index import Index
from qa_models.retrieval.path_filter import Include
from qa_models.retrieval.search_result import SearchResult
from qa_models.storage.metadata import EXPORT_FORMAT

if TYPE_CHECKING:
    from qa_models.inference.tensorflow_runtime import TensorFlowRuntime
    from qa_models.storage.run_folder import Run

_CALL_CHARACTERS = 2_000_000  # A larger batch is several calls of the pipeline, to bound memory.
_SPLIT_CHARACTERS = MAX_CONTEXT_CHARACTERS  # Words take about 50 bytes a character.


@dataclasses.dataclass(frozen=True)
class PreparedDocuments:
    """Strings that `Reader.prepare` has split into words. Any reader can search them."""

    texts: tuple[str, ...] = dataclasses.field(repr=False)
    words: Arrays = dataclasses.field(repr=False)
    format_version: int = EXPORT_FORMAT


class Reader:
    """Finds the span of a text that answers a question. Make one with `qa_models.load`.

    A reader may be called from several threads, and pickled for other processes. The ways to ask
    share these options:

        top_k: The most answers to return. They differ, and do not overlap.
        max_answer_words: The longest answer; punctuation is not counted, and a list is given whole.
        min_score: Leaves out the answers that score less.
        abstain: Leaves out the answers that are less likely than "no answer". By default, only a
            reader that has learnt from unanswerable questions does so.

    Attributes:
        read_words: How much of a long text the model reads for a question, chosen by the words that
            they share. None reads it all.
    """

    def __init__(
        self,
        runtime: Runtime,
        format_version: int = EXPORT_FORMAT,
        remake: Callable[[], "Reader"] | None = None,
        build_exportable: Callable[[], "TensorFlowRuntime"] | None = None,
        uses_reranker_spans: bool = False,
    ) -> None:
        self._uses_reranker_spans = uses_reranker_spans
        self._runtime = runtime
        self._remake = remake
        self._build_exportable = build_exportable  # Set if `runtime` itself cannot be exported.
        self._format_version = format_version  # An export splits words as its own release did.
        self.read_words: int | None = READ_WORDS

    @classmethod
    def from_run(cls, run: "Run") -> Self:
        """A reader that shares the variables of `run.model`, and so follows its training."""
        from qa_models.inference.tensorflow_runtime import TensorFlowRuntime

        return cls(TensorFlowRuntime.from_run(run), remake=functools.partial(cls.from_run, run))

    def __getstate__(self) -> dict[str, Any]:
        if "_pickled" in vars(self):
            return {"_pickled": self._pickled, "read_words": self.read_words}
        if self._remake is None:
            raise TypeError("Only a reader from `load` or `from_run` can be pickled.")
        return {"_pickled": pickle.dumps(self._remake), "read_words": self.read_words}

    def __getattr__(self, name: str) -> Any:
        """An unpickled reader loads on first use. An error in unpickling would hang a pool."""
        if "_pickled" not in vars(self) or name.startswith("__"):
            raise AttributeError(f"'Reader' object has no attribute {name!r}")
        return getattr(_remade(self._pickled), name)

    def answer(
        self,
        question: str,
        context: str,
        top_k: int = 1,
        *,
        max_answer_words: int = DEFAULT_ANSWER_WORDS,
        min_score: float = 0.0,
        abstain: bool | None = None,
    ) -> list[Answer]:
        """The best answers in `context`, best first. A blank context has none."""
        return self.answer_batch(
            [question],
            [context],
            top_k,
            max_answer_words=max_answer_words,
            min_score=min_score,
            abstain=abstain,
        )[0]

    def answer_batch(
        self,
        questions: Iterable[str],
        contexts: Iterable[str],
        top_k: int = 1,
        *,
        max_answer_words: int = DEFAULT_ANSWER_WORDS,
        min_score: float = 0.0,
        abstain: bool | None = None,
    ) -> list[list[Answer]]:
        """What `answer` gives for each pair, in the order given, and much faster."""
        questions, contexts = checks.pairs(questions, contexts)
        checks.options(top_k, max_answer_words, min_score)
        options = self._options(top_k, max_answer_words, abstain)
        answers = []
        for rows in _calls(len(q) + len(c) for q, c in zip(questions, contexts, strict=True)):
            texts = contexts[rows]
            read = self._runtime.read_pairs(questions[rows], texts, options, rows.start)
            answers += [_answers(read, row, texts, row, min_score) for row in range(len(texts))]
        return answers

    def answer_all(
        self,
        questions: Iterable[str],
        contexts: Iterable[str],
        top_k: int = 1,
        *,
        max_answer_words: int = DEFAULT_ANSWER_WORDS,
        min_score: float = 0.0,
        abstain: bool | None = None,
    ) -> list[list[list[Answer]]]:
        """For each context, what `answer` gives for each question. A context is tokenised once."""
        questions, contexts = checks.questions(questions), checks.texts(contexts, "context")
        checks.options(top_k, max_answer_words, min_score)
        options = self._options(top_k, max_answer_words, abstain)
        answers: list[list[list[Answer]]] = [[] for _ in contexts]
        for rows in _calls((len(text) + 100) * len(questions) for text in contexts):
            texts = contexts[rows]
            words = self._split(texts).words
            for part in _calls([sum(map(len, texts))] * len(questions)):
                # The first question is asked of every text, then the second, and so on.
                repeated = [question for question in questions[part] for _ in texts]
                copies = texts * len(questions[part])
                tiled_words = _tile_words(words, len(questions[part]))
                read = self._runtime.read(repeated, tiled_words, np.arange(len(copies)), options)
                for row in range(len(copies)):
                    found = _answers(read, row, copies, row, min_score)
                    answers[rows.start + row % len(texts)].append(found)
        return answers

    def search(
        self,
        question: str,
        documents: Index | Iterable[Document | str] | PreparedDocuments,
        top_k: int = 1,
        *,
        max_answer_words: int = DEFAULT_ANSWER_WORDS,
        min_score: float = 0.0,
        abstain: bool | None = None,
    ) -> list[Answer]:
        """The best answers across `documents`, best first, each with where it is from.

        Of an `Index` or of `Document`s, only the best passages are read, as in `search_passages`.
        """
        [question] = checks.questions([question])
        checks.options(top_k, max_answer_words, min_score)
        if not isinstance(documents, Index | PreparedDocuments):
            documents = self.prepare(documents)
        if isinstance(documents, PreparedDocuments):
            answers = self._search(question, documents, top_k, max_answer_words, abstain)
            return [
                attach_passage(answer, documents.texts[answer.document])
                for answer in answers
                if answer.score >= min_score
            ]
        ranked = self.rank_passages(
            question, documents, top_k, max_answer_words=max_answer_words, abstain=abstain
        )
        return ranked.get_answers(top_k, min_score)

    def search_passages(
        self,
        question: str,
        documents: Index | Iterable[Document | str] | PreparedDocuments,
        top_k: int = ranking.DEFAULT_PASSAGE_COUNT,
        *,
        include: Include | None = None,
        min_relevance: float | None = None,
        min_score: float | None = None,
        max_answer_words: int = DEFAULT_ANSWER_WORDS,
    ) -> list[SearchResult]:
        """Finds the passages that answer a question, each with its span if one is likely right.

        Args:
            question: A question or keywords. Misspelled words are corrected.
            documents: An `Index`, or documents and strings to index for this call.
            top_k: The maximum number of passages, up to 50.
            include: A glob such as "hr/**", or a list of them: only these files are searched.
            min_relevance: Omits less relevant passages. None is the fitted default.
            min_score: Omits the spans that score less. None is the fitted default.
            max_answer_words: The maximum length of a span.

        Returns:
            The passages by descending relevance. The list is empty if none is relevant.
        """
        ranking.validate_passage_options(top_k, min_relevance, min_score)
        if isinstance(documents, PreparedDocuments):
            documents = documents.texts
        if not isinstance(documents, Index):
            documents = Index.in_memory(checks.documents(documents))
        ranked = self.rank_passages(
            question,
            documents,
            passage_count=top_k,
            include=include,
            max_answer_words=max_answer_words,
        )
        return ranked.get_passages(top_k, min_relevance, min_score)

    def rank_passages(
        self,
        question: str,
        index: Index,
        answer_count: int = 1,
        passage_count: int = ranking.DEFAULT_PASSAGE_COUNT,
        *,
        include: Include | None = None,
        max_answer_words: int = DEFAULT_ANSWER_WORDS,
        abstain: bool | None = None,
    ) -> ranking.Ranking:
        """Does the work of `search` and `search_passages` once, for a caller that needs both.

        `answer_count` and `passage_count` are the `top_k` of those two methods.
        """
        [question] = checks.questions([question])
        checks.options(answer_count, max_answer_words, min_score=0.0)

        def read_spans(query: str, texts: list[str]) -> list[list[Answer]]:
            return self.answer_batch(
                [query] * len(texts),
                texts,
                answer_count,
                max_answer_words=max_answer_words,
                abstain=abstain,
            )

        return ranking.rank_passages(
            question,
            index,
            passage_count=None if self.read_words is None else passage_count,
            span_count=answer_count,
            max_answer_words=max_answer_words,
            include=include,
            span_reader=None if self._uses_reranker_spans else read_spans,
            abstain=bool(abstain),
        )

    def prepare(self, documents: Iterable[Document | str]) -> Index | PreparedDocuments:
        """Does once what `search` would do for each question.

        Strings are split into words. `Document`s, and strings that would take too much memory so,
        are indexed.
        """
        given = checks.documents(documents)
        texts = [one for one in given if isinstance(one, str)]
        if len(texts) < len(given) or sum(map(len, texts)) > _SPLIT_CHARACTERS:
            return Index.in_memory(given)
        return self._split(texts)

    def word_logits(self, questions: Iterable[str], contexts: Iterable[str]) -> list[WordLogits]:
        """The log-probabilities of every word of each context, as distillation needs them."""
        questions, contexts = checks.pairs(questions, contexts)
        options = ReadOptions(1, DEFAULT_ANSWER_WORDS, EVERYTHING, abstain=False)
        results: list[WordLogits] = []
        for rows in _calls(len(q) + len(c) for q, c in zip(questions, contexts, strict=True)):
            words = self._runtime.split(contexts[rows])
            question_index = np.arange(rows.stop - rows.start)
            read = self._runtime.read(questions[rows], words, question_index, options, rows.start)
            logits = np.full((2, len(words["ids"])), -np.inf, np.float32)
            logits[:, read["positions"]] = read["start_logits"], read["end_logits"]
            columns = (words["starts"].astype(np.int32), words["ends"].astype(np.int32), *logits)
            real = np.flatnonzero(columns[1] > columns[0])
            borders = real.searchsorted(words["splits"][1:-1])
            results += map(WordLogits, *(np.split(column[real], borders) for column in columns))
        return results

    def warm_up(self) -> None:
        """Does the one-time set-up now, which the first questions would otherwise wait for."""
        question, context = WARM_UP_ROW["question"], WARM_UP_ROW["context"]
        self.search(question, [context])
        for rows in range(1, self._runtime.max_warm_up_rows + 1):
            self.answer_batch([question] * rows, [context] * rows)

    def export(self, folder: epath.PathLike) -> str:
        """Saves the reader as the next numbered SavedModel in `folder`, and returns that path."""
        from qa_models.inference.tensorflow_runtime import TensorFlowRuntime

        runtime = self._build_exportable() if self._build_exportable else self._runtime
        if not isinstance(runtime, TensorFlowRuntime):
            raise TypeError("Only a reader from `load` or `from_run` can be exported.")
        return runtime.export(folder, self._format_version, self.read_words or EVERYTHING)

    def _split(self, texts: Sequence[str]) -> PreparedDocuments:
        return PreparedDocuments(tuple(texts), self._runtime.split(texts), self._format_version)

    def _search(
        self,
        question: str,
        documents: PreparedDocuments,
        top_k: int,
        max_answer_words: int,
        abstain: bool | None,
    ) -> list[Answer]:
        if documents.format_version != self._format_version:
            documents = self._split(documents.texts)
        question_index = np.zeros(len(documents.texts), np.int64)
        options = self._options(top_k, max_answer_words, abstain)
        read = self._runtime.read([question], documents.words, question_index, options)
        return _answers(read, 0, documents.texts, 0, 0.0)

    def _options(self, top_k: int, max_answer_words: int, abstain: bool | None) -> ReadOptions:
        abstain = self._runtime.abstains if abstain is None else bool(abstain)
        return ReadOptions(
            int(top_k), int(max_answer_words), self.read_words or EVERYTHING, abstain
        )


def _tile_words(words: Arrays, count: int) -> Arrays:
    """Returns the words of the same texts repeated `count` times."""
    tiled = {name: np.tile(words[name], count) for name in ("ids", "starts", "ends")}
    tiled["splits"] = np.append(0, np.tile(np.diff(words["splits"]), count).cumsum())
    return words | tiled


def _calls(sizes: Iterable[int]) -> Iterator[slice]:
    first = total = row = 0
    for row, size in enumerate(sizes, start=1):
        total += size
        if total >= _CALL_CHARACTERS:
            yield slice(first, row)
            first, total = row, 0
    if row > first:
        yield slice(first, row)


@functools.lru_cache(maxsize=2)  # A pool sends its reader again with every task.
def _remade(pickled: bytes) -> Reader:
    return pickle.loads(pickled)()


def _answers(
    read: Arrays, row: int, texts: list[str] | tuple[str, ...], first_text: int, min_score: float
) -> list[Answer]:
    columns = (read[name][row].tolist() for name in ANSWER_COLUMNS)
    return [
        Answer(texts[text][start:end], start, end, score, text - first_text)
        for found, text, start, end, score in zip(*columns, strict=True)
        if found and score >= min_score
    ]
