import asyncio
import copy
import pathlib

import pytest
from langchain_core.documents import Document
from langchain_core.runnables import ConfigurableField
from langchain_core.tools import create_retriever_tool

from qa_models import Index, InputError
from qa_models.integrations.langchain import QAModelsCompressor, QAModelsRetriever

QUERY = "How often should I descale the kettle?"
NO_THRESHOLDS = {"min_relevance": 0, "min_score": 0}
DOCUMENTS = [
    Document("Staff get 25 days of paid holiday.", id="leave"),
    Document("", id="empty"),
    Document(
        "# Use\n\nFill it with water.\n\n# Care\n\n🫖 Descale the kettle every three months.",
        id="kettle",
        metadata={"source": "wiki", "page": 7, "answer": "approved", "tags": ["home"]},
    ),
]


def get_file_names(passages):
    return {pathlib.Path(passage.metadata["source"]).name for passage in passages}


def test_retriever_returns_search_results(index_directory, compact):
    passages = QAModelsRetriever(index=index_directory, top_k=2, **NO_THRESHOLDS).invoke(QUERY)
    results = compact.search_passages(QUERY, Index.open(index_directory), 2, **NO_THRESHOLDS)
    assert [passage.page_content for passage in passages] == [result.text for result in results]
    expected = results[0]
    assert passages[0].metadata == {
        "source": expected.file,
        "page": None,
        "qa_relevance": pytest.approx(expected.relevance),
        "qa_section": "Brisa kettle > Care",
        "qa_start": expected.start,
        "qa_end": expected.end,
        "qa_answer": expected.answer.text,
        "qa_answer_score": pytest.approx(expected.answer.score),
        "qa_answer_start": expected.highlight[0],
        "qa_answer_end": expected.highlight[1],
    }


def test_invoke_and_ainvoke_take_options(index_directory):
    retriever = QAModelsRetriever(index=Index.open(index_directory), **NO_THRESHOLDS)
    passages = retriever.invoke(QUERY, top_k=1, include="leave.md")
    assert len(passages) == 1 and get_file_names(passages) == {"leave.md"}
    assert asyncio.run(retriever.ainvoke(QUERY, top_k=1, include="leave.md")) == passages


def test_invoke_cannot_widen_include(index_directory):
    retriever = QAModelsRetriever(index=str(index_directory), include="leave.md", **NO_THRESHOLDS)
    assert get_file_names(retriever.invoke(QUERY)) == {"leave.md"}
    assert get_file_names(retriever.invoke(QUERY, include="*.md")) == {"leave.md"}


def test_retriever_works_as_tool_and_configurable_runnable(index_directory, load_calls):
    retriever = QAModelsRetriever(index=index_directory, **NO_THRESHOLDS)
    tool = create_retriever_tool(retriever, "search", "Searches the manuals.")
    assert "every three months" in tool.invoke({"query": QUERY})
    configurable = retriever.configurable_fields(top_k=ConfigurableField(id="top_k"))
    assert len(configurable.invoke(QUERY, {"configurable": {"top_k": 1}})) == 1
    assert len(load_calls) == 1


def test_passages_keep_metadata_of_source_documents():
    documents = copy.deepcopy(DOCUMENTS)
    passages = QAModelsCompressor(**NO_THRESHOLDS).compress_documents(documents, QUERY)
    assert documents == DOCUMENTS
    passage, metadata = passages[0], passages[0].metadata
    assert passage.id == "kettle"
    assert passage.page_content == "🫖 Descale the kettle every three months."
    assert metadata.items() >= DOCUMENTS[2].metadata.items()
    source_text = DOCUMENTS[2].page_content
    assert source_text[metadata["qa_start"] : metadata["qa_end"]] == passage.page_content
    answer_range = slice(metadata["qa_answer_start"], metadata["qa_answer_end"])
    assert passage.page_content[answer_range] == metadata["qa_answer"]
    retriever = QAModelsRetriever.from_documents(iter(documents), **NO_THRESHOLDS)
    assert retriever.invoke(QUERY) == passages


def test_compressor_applies_thresholds():
    compressor = QAModelsCompressor(top_k=1, min_relevance=0, min_score=1)
    [passage] = asyncio.run(compressor.acompress_documents(DOCUMENTS, "kettle colour"))
    assert passage.metadata["qa_answer"] is passage.metadata["qa_answer_start"] is None
    assert QAModelsCompressor(min_relevance=1).compress_documents(DOCUMENTS, "volcano") == []


@pytest.mark.parametrize("documents", [[], [Document("")]])
def test_compressor_accepts_empty_input(documents):
    assert QAModelsCompressor().compress_documents(documents, QUERY) == []


@pytest.mark.parametrize("options", [{"top_k": 0}, {"min_relevance": 2}, {"filter": "hr"}])
def test_invalid_options_are_rejected(index_directory, options):
    [name] = options
    with pytest.raises(ValueError, match=name):
        QAModelsRetriever(index=index_directory, **options)
    with pytest.raises(ValueError, match=name):
        QAModelsCompressor(**options)


def test_invalid_invocations_are_rejected(index_directory):
    retriever = QAModelsRetriever(index=index_directory)
    with pytest.raises(TypeError, match="filter"):
        retriever.invoke(QUERY, filter="hr")
    with pytest.raises(InputError, match="blank"):
        retriever.invoke(" ")
