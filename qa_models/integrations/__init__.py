"""Adapters for other frameworks. Only the `langchain` and `haystack` modules import them."""
