"""Passage search: chunking, the index, hybrid retrieval and reranking. Imports no TensorFlow."""
