"""Turns files into `Document`s: plain text, with the heading path and page of each block."""

from qa_models.documents.document import Block, Document
from qa_models.documents.reading import read_documents
from qa_models.documents.sentences import sentence_spans

__all__ = ["Block", "Document", "read_documents", "sentence_spans"]
