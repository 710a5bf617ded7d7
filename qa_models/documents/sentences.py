"""Finds the sentences of a string, to show one to a person."""

import re

_PARAGRAPH_BREAK = re.compile(r"\n[^\S\n]*\n")
_ABBREVIATIONS = {"approx", "cf", "dr", "e.g", "fig", "i.e", "mr", "mrs", "ms", "prof", "st", "vs"}


def sentence_spans(text: str) -> list[tuple[int, int]]:
    """The `(start, end)` of each sentence, in order. A blank line also ends one."""
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types = _ABBREVIATIONS
    tokenizer = PunktSentenceTokenizer(parameters)
    spans = []
    start = 0
    for end in [*(found.end() for found in _PARAGRAPH_BREAK.finditer(text)), len(text)]:
        paragraph = text[start:end].lstrip()
        origin = end - len(paragraph)
        spans += [(origin + a, origin + b) for a, b in tokenizer.span_tokenize(paragraph) if a < b]
        start = end
    return spans
