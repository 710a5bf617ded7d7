"""Extractive question answering: given a question and a text, find the span that answers it.

Names are imported on first use, so `import qa_models` does not start TensorFlow.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qa_models import layers, models
    from qa_models.documents import Document, read_documents
    from qa_models.errors import InputError
    from qa_models.evaluation.predicting import evaluate
    from qa_models.extraction.adapting import adapt
    from qa_models.extraction.api import extract, extract_file
    from qa_models.inference.answer import Answer
    from qa_models.loading import load
    from qa_models.pipeline_adapter import pipeline
    from qa_models.reader import Reader
    from qa_models.retrieval.index import Index
    from qa_models.retrieval.search_result import SearchResult
    from qa_models.training.api import train
    from tfrecords import Example, Span, prepare, read_examples

_HOMES = {
    "Answer": "qa_models.inference.answer",
    "Document": "qa_models.documents",
    "Example": "tfrecords",
    "Index": "qa_models.retrieval.index",
    "InputError": "qa_models.errors",
    "Reader": "qa_models.reader",
    "SearchResult": "qa_models.retrieval.search_result",
    "Span": "tfrecords",
    "adapt": "qa_models.extraction.adapting",
    "evaluate": "qa_models.evaluation.predicting",
    "extract": "qa_models.extraction.api",
    "extract_file": "qa_models.extraction.api",
    "load": "qa_models.loading",
    "pipeline": "qa_models.pipeline_adapter",
    "prepare": "tfrecords",
    "read_documents": "qa_models.documents",
    "read_examples": "tfrecords",
    "train": "qa_models.training.api",
}

__all__ = [
    "Answer",
    "Document",
    "Example",
    "Index",
    "InputError",
    "Reader",
    "SearchResult",
    "Span",
    "adapt",
    "evaluate",
    "extract",
    "extract_file",
    "layers",
    "load",
    "models",
    "pipeline",
    "prepare",
    "read_documents",
    "read_examples",
    "train",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    if name in __all__:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
