"""Measures passage search on labelled collections, beside keyword search and the baseline.

python -m benchmarks.retrieval.evaluate --desk=documents --help_desk=help_desk
python -m benchmarks.retrieval.evaluate --conditional_qa=conditionalqa_train.json.xz
python -m benchmarks.retrieval.evaluate --paragraphs=dev-v1.1.json.gz@32

"keywords" is BM25 alone, on the uncorrected query. The baseline reads BM25's five best chunks of
150 words with tinyroberta in int8 on one thread, where it takes the least CPU time.
"""

import pathlib
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from absl import app, flags

import qa_models
from benchmarks.baseline import Baseline
from benchmarks.readers import BASELINE, open_reader, show
from benchmarks.retrieval import collections
from benchmarks.retrieval.collections import Query
from qa_models import Answer, Document, Index, SearchResult
from qa_models.inference.answer import SURE
from qa_models.retrieval.analyzer import extract_terms
from qa_models.retrieval.tantivy_backend import compute_idf

DESK = flags.DEFINE_string("desk", None, "The documents of benchmarks/desk/README.md.")
HELP_DESK = flags.DEFINE_string("help_desk", None, "The second help desk's documents.")
DESK_QUESTIONS = flags.DEFINE_string("desk_questions", None, "As --desk, for its other questions.")
CONDITIONAL_QA = flags.DEFINE_string("conditional_qa", None, "ConditionalQA's training file.")
PARAGRAPHS = flags.DEFINE_list("paragraphs", [], "Labelled files; FILE@N uses every Nth question.")
HALF = flags.DEFINE_enum("half", "test", ["tune", "test"], "Which queries to use.")
EVERY = flags.DEFINE_integer("every", 1, "Use every nth query.")
READERS = flags.DEFINE_list("readers", ["keywords", "compact"], f"Also {BASELINE} or any reader.")
BY_KIND = flags.DEFINE_bool("by_kind", False, "Also report each kind of query.")

CHUNK_WORDS = 150
CHUNK_COUNT = 5
PASSAGE_COUNT = 3


class Response(NamedTuple):
    """What a system shows for a query, and its best span whether or not that is shown."""

    passages: Sequence[SearchResult]
    best_answer: Answer | None


class Outcome(NamedTuple):
    query: Query
    response: Response
    cpu_seconds: float


def search_keywords(index: Index, question: str, count: int) -> list[SearchResult]:
    """Returns BM25's best passages of an in-memory index."""
    snapshot = index.get_snapshot()
    [shard], [mask] = snapshot.shards, snapshot.get_masks(None)
    idfs = {
        term: compute_idf(shard.passage_count, shard.count_passages(term))
        for term in extract_terms(question)
    }
    return [
        SearchResult(
            shard.read_passage(passage_index).text,
            relevance=0.0,
            file=shard.documents[shard.find_document_index(passage_index)].path,
        )
        for _, passage_index in shard.search_terms(idfs, count, mask)
    ]


def create_baseline(documents: Sequence[Document]) -> Callable[[str], Response]:
    baseline = Baseline(threads=1)
    chunks = []
    for document in documents:
        words = document.text.split()
        for first in range(0, len(words), CHUNK_WORDS):
            chunks.append(Document(document.path, " ".join(words[first : first + CHUNK_WORDS])))
    index = Index.in_memory(chunks)

    def search(question: str) -> Response:
        passages = search_keywords(index, question, CHUNK_COUNT)
        if not passages:
            return Response([], None)
        readings = [(baseline.answer(question, p.text)[0], p) for p in passages]
        answer, passage = max(readings, key=lambda reading: reading[0].score)
        shown_answer = answer if answer.score >= SURE else None
        first = SearchResult(passage.text, 0.0, passage.file, answer=shown_answer)
        others = [other for other in passages if other is not passage]
        return Response([first, *others][:PASSAGE_COUNT], answer)

    return search


def create_system(
    name: str, documents: Sequence[Document], index: Index
) -> Callable[[str], Response]:
    if name == BASELINE:
        return create_baseline(documents)
    if name == "keywords":
        return lambda question: Response(search_keywords(index, question, PASSAGE_COUNT), None)
    reader = open_reader(name)

    def search(question: str) -> Response:
        ranking = reader.rank_passages(question, index)
        return Response(
            ranking.get_passages(PASSAGE_COUNT), next(iter(ranking.get_answers(1)), None)
        )

    return search


def compute_percentage(values: Sequence[float]) -> str:
    return f"{100 * sum(values) / len(values):.0f}%" if values else ""


def summarize_outcomes(outcomes: Sequence[Outcome]) -> dict[str, object]:
    """A query's shown span is that of the first passage that has one."""
    first, top_three, is_right, is_best_right, shown_right = [], [], [], [], []
    unanswerable_spans, unanswerable_passages = [], []
    for query, (passages, best_answer), _ in outcomes:
        spans = [passage.answer.text for passage in passages if passage.answer]
        if query.kind != "conditional":  # Those are labelled with evidence alone.
            shown_right += map(query.is_correct, spans)
        if not query.evidence:
            unanswerable_spans.append(bool(spans))
            unanswerable_passages.append(bool(passages))
            continue
        # A quotation may be in a heading, which a result shows as its section.
        matches = [query.has_evidence(p.file, f"{p.section or ''} {p.text}") for p in passages]
        first.append(any(matches[:1]))
        top_three.append(any(matches))
        if query.kind not in collections.PASSAGE_KINDS and query.answers:
            is_right.append(bool(spans) and query.is_correct(spans[0]))
            is_best_right.append(bool(best_answer) and query.is_correct(best_answer.text))
    has_spans = any(outcome.response.best_answer for outcome in outcomes)
    return {
        "query_count": len(outcomes),
        "first": compute_percentage(first),
        "top_three": compute_percentage(top_three),
        "right_span_shown": compute_percentage(is_right if has_spans else []),
        "best_span_right": compute_percentage(is_best_right if has_spans else []),
        "span_precision": f"{sum(shown_right)} of {len(shown_right)}" if shown_right else "",
        "unanswerable_with_span": compute_percentage(unanswerable_spans if has_spans else []),
        "unanswerable_with_passage": compute_percentage(unanswerable_passages),
        "cpu_ms": 1000 * sum(outcome.cpu_seconds for outcome in outcomes) / len(outcomes),
    }


def run_systems(
    documents: Sequence[Document], queries: Sequence[Query]
) -> dict[str, list[Outcome]]:
    """The systems take turns on each query, so that a change of the CPU's speed affects all."""
    index = Index.in_memory(documents)
    systems = {name: create_system(name, documents, index) for name in READERS.value}
    outcomes: dict[str, list[Outcome]] = {name: [] for name in systems}
    for search in systems.values():
        search(queries[0].question)
    for query in [query for query in queries if query.half == HALF.value][:: EVERY.value]:
        for name, search in systems.items():
            start_time = time.process_time()
            response = search(query.question)
            outcomes[name].append(Outcome(query, response, time.process_time() - start_time))
    return outcomes


def load_collections() -> Iterator[tuple[str, list[Document], list[Query]]]:
    for name, directory in zip(collections.HELP_DESKS, (DESK.value, HELP_DESK.value), strict=True):
        if directory:
            yield (
                name,
                qa_models.read_documents(directory),
                collections.load_help_desk_queries(name),
            )
    if DESK_QUESTIONS.value:
        documents = qa_models.read_documents(DESK_QUESTIONS.value)
        yield "desk, short answers", documents, collections.load_desk_questions()
    if CONDITIONAL_QA.value:
        directory = pathlib.Path(CONDITIONAL_QA.value).parent
        yield "ConditionalQA", *collections.load_conditional_qa(directory, with_scenario=False)
        yield "ConditionalQA with scenarios", *collections.load_conditional_qa(directory, True)
    for name in PARAGRAPHS.value:
        path, _, stride = name.partition("@")
        documents, queries = collections.convert_examples(qa_models.read_examples(path))
        yield pathlib.Path(path).name, documents, queries[:: int(stride or 1)]


def main(_: list[str]) -> None:
    all_outcomes: dict[str, list[Outcome]] = {name: [] for name in READERS.value}
    for collection, documents, queries in load_collections():
        for name, outcomes in run_systems(documents, queries).items():
            show(group=collection, reader=name, **summarize_outcomes(outcomes))
            all_outcomes[name] += outcomes
    if BY_KIND.value:
        for name, outcomes in all_outcomes.items():
            for kind in sorted({outcome.query.kind for outcome in outcomes}):
                selected = [outcome for outcome in outcomes if outcome.query.kind == kind]
                if name not in ("keywords", BASELINE):
                    show(group=f"kind: {kind}", reader=name, **summarize_outcomes(selected))
            show(group="all", reader=name, **summarize_outcomes(outcomes))


if __name__ == "__main__":
    app.run(main)
