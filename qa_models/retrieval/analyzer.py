"""Converts text to the terms that BM25 matches."""

import re
import unicodedata

import tantivy

STOP_WORDS = frozenset(
    """a an the of to in on at for by with from as and or is are was were be been it its this that
    s t do does did can should would will i me my we our you your what which who whom whose when
    where why how many much""".split()  # noqa: SIM905
)
_MAX_TERM_BYTES = 40

# Unpaired surrogates, soft hyphens, zero-width and directional characters.
_INVISIBLE = re.compile("[\ud800-\udfff\xad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_LINE_END_HYPHEN = re.compile(r"-\r?\n(?=[a-z])|\xad\r?\n")
# Han, kana, Hangul and Thai, in which spaces do not delimit the words that people search for.
_UNSPACED_RUN = re.compile("[\u0e01-\u0e4e\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3]+")
# "401(k)", "W-2" and "e-mail", but not the range "1-2".
_COMPOUND = re.compile(r"\b(?:\d++[-(](?=[A-Za-z])|[A-Za-z]++-)[A-Za-z0-9]++(?!-)")
_WORD = re.compile(r"[^\W\d_]+")

ANALYZER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.simple())
    .filter(tantivy.Filter.remove_long(_MAX_TERM_BYTES))
    .filter(tantivy.Filter.lowercase())
    .filter(tantivy.Filter.ascii_fold())
    .filter(tantivy.Filter.custom_stopword(sorted(STOP_WORDS)))
    .filter(tantivy.Filter.stemmer("english"))
    .build()
)


def normalize_text(text: str) -> str:
    """Joins words that hyphenation or invisible characters split, and applies Unicode NFKC."""
    text = _LINE_END_HYPHEN.sub("", text)
    if text.isascii():
        return text
    return unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))


def expand_text(text: str) -> str:
    """Returns the input of `ANALYZER` for a normalized text.

    Compounds are also appended without their punctuation, and unspaced scripts become unigrams and
    bigrams.
    """
    # Preselecting the words is several times faster than applying the pattern to all of `text`.
    punctuated_words = " ".join([word for word in text.split() if "-" in word or "(" in word])
    compounds = [
        match.replace("-", "").replace("(", "") for match in _COMPOUND.findall(punctuated_words)
    ]
    if not text.isascii():
        text = _UNSPACED_RUN.sub(_expand_ngrams, text)
    return " ".join([text, *compounds])


def extract_terms(text: str) -> list[str]:
    """Returns the distinct terms of `text`, in order of first occurrence."""
    return list(dict.fromkeys(ANALYZER.analyze(expand_text(normalize_text(text)))))


def extract_words(text: str) -> list[str]:
    """Returns the lowercase alphabetic words of a normalized text, unstemmed."""
    return _WORD.findall(text.lower())


def _expand_ngrams(match: re.Match[str]) -> str:
    run = match[0]
    bigrams = (run[index : index + 2] for index in range(len(run) - 1))
    return " ".join(["", *run, *bigrams, ""])
