"""Turns lines, lists and tables into the running prose that the models know, keeping offsets."""

from qa_models.text.layout.arrange import split_texts

__all__ = ["split_texts"]
