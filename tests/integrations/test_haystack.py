import copy
import pathlib

import pytest
from haystack import Document, Pipeline
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever
from haystack.document_stores.in_memory import InMemoryDocumentStore

from qa_models import InputError
from qa_models.integrations.haystack import QAModelsReader, QAModelsRetriever

QUERY = "How often should I descale the kettle?"
NO_THRESHOLDS = {"min_relevance": 0, "min_score": 0}
DOCUMENTS = [
    Document(content="Staff get 25 days of paid holiday."),
    Document(meta={"kind": "image"}),
    Document(
        content="# Use\n\nAdd water.\n\n# Care\n\n🫖 Descale the kettle every three months.",
        meta={"source_id": "wiki", "page_number": 7, "answer": "approved"},
    ),
]


def get_file_names(output):
    return {pathlib.Path(passage.meta["file_path"]).name for passage in output["documents"]}


def assert_offsets_select_answer(answer):
    assert answer.data and answer.query == QUERY
    for text, span in (
        (answer.document.content, answer.document_offset),
        (answer.context, answer.context_offset),
    ):
        assert text[span.start : span.end] == answer.data


def test_retriever_returns_passages_and_answers(index_directory):
    output = QAModelsRetriever(index_directory, **NO_THRESHOLDS).run(QUERY, top_k=2)
    first, second = output["documents"]
    assert first.content.startswith("Descale the kettle")
    assert first.meta["qa_section"] == "Brisa kettle > Care"
    assert first.meta["qa_relevance"] == first.score >= second.score
    assert output["answers"][0].document == first
    assert_offsets_select_answer(output["answers"][0])


def test_run_cannot_widen_include(index_directory):
    retriever = QAModelsRetriever(index_directory, **NO_THRESHOLDS)
    assert get_file_names(retriever.run(QUERY, include="leave.md")) == {"leave.md"}
    retriever = QAModelsRetriever(index_directory, include="leave.md", **NO_THRESHOLDS)
    assert get_file_names(retriever.run(QUERY, include="*.md")) == {"leave.md"}


def test_passage_ids_are_distinct_and_independent_of_query():
    reader = QAModelsReader(**NO_THRESHOLDS)
    first_ids, second_ids = (
        {passage.id for passage in reader.run(query, DOCUMENTS)["documents"]}
        for query in (QUERY, "holiday water kettle")
    )
    assert len(first_ids) == 3 and first_ids == second_ids


def test_reader_keeps_metadata_of_source_documents():
    documents = copy.deepcopy(DOCUMENTS)
    output = QAModelsReader(top_k=1, **NO_THRESHOLDS).run(QUERY, documents)
    assert documents == DOCUMENTS
    [passage], [answer] = output["documents"], output["answers"]
    assert passage.content == "🫖 Descale the kettle every three months."
    assert passage.meta.items() >= (DOCUMENTS[2].meta | {"qa_source_id": DOCUMENTS[2].id}).items()
    assert answer.document is documents[2]
    assert_offsets_select_answer(answer)


def test_reader_applies_thresholds():
    output = QAModelsReader(min_relevance=0, min_score=1).run("kettle colour", DOCUMENTS)
    assert output["documents"] and output["answers"] == []
    assert QAModelsReader(min_relevance=1).run("volcano", DOCUMENTS)["documents"] == []
    assert QAModelsReader().run(QUERY, []) == {"documents": [], "answers": []}


def test_reader_follows_bm25_retriever_in_pipeline():
    store = InMemoryDocumentStore()
    store.write_documents(DOCUMENTS)
    pipeline = Pipeline()
    pipeline.add_component("retriever", InMemoryBM25Retriever(store))
    pipeline.add_component("reader", QAModelsReader(**NO_THRESHOLDS))
    pipeline.connect("retriever.documents", "reader.documents")
    assert pipeline.run({"query": QUERY})["reader"]["answers"][0].document.id == DOCUMENTS[2].id


def test_pipeline_round_trips_through_yaml_and_loads_lazily(index_directory, load_calls):
    retriever = QAModelsRetriever(index_directory, ("kettle.md",), top_k=2, min_relevance=0)
    reader = QAModelsReader(pathlib.Path("runs"), top_k=1, **NO_THRESHOLDS)
    pipeline = Pipeline()
    pipeline.add_component("retriever", retriever)
    pipeline.add_component("reader", reader)
    pipeline.connect("retriever.documents", "reader.documents")
    restored = Pipeline.loads(pipeline.dumps(), allowed_modules=["qa_models.integrations.haystack"])
    assert restored.get_component("retriever").include == ["kettle.md"]
    assert restored.to_dict() == pipeline.to_dict()
    assert load_calls == []
    for _ in range(2):
        output = restored.run({"query": QUERY})["reader"]
        assert len(output["documents"]) == 1 and get_file_names(output) == {"kettle.md"}
    assert sorted(load_calls) == [(), ("runs",)]


def test_invalid_options_are_rejected(tmp_path):
    with pytest.raises(InputError, match="top_k"):
        QAModelsReader(top_k=0)
    with pytest.raises(InputError, match="include"):
        QAModelsRetriever(tmp_path, include=[])
    with pytest.raises((InputError, OSError), match="missing.index"):
        QAModelsRetriever(tmp_path / "missing.index").warm_up()
