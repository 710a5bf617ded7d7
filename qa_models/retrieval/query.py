"""Prepares a user's question for retrieval, and recognizes what kind of answer it expects."""

import dataclasses
import heapq
import math
import re

from qa_models.errors import InputError
from qa_models.inference.limits import MAX_QUESTION_WORDS
from qa_models.retrieval import analyzer
from qa_models.retrieval.embedder import load_embedder
from qa_models.retrieval.snapshot import Snapshot
from qa_models.retrieval.spelling import correct_spelling
from qa_models.retrieval.tantivy_backend import compute_idf

_MAX_CHARACTERS = 20 * MAX_QUESTION_WORDS  # Bounds a question that has no spaces.
_SHORT_QUERY_TERMS = 7
_LAST_LATIN_LETTER = "\u024f"
_YES_NO = re.compile(
    r"(?i)(?:can|could|may|must|should|shall|will|would|do|does|did|is|are|am|was|were|has|have)"
    r"(?:n?['’]t)?\s(?!(?:you|anyone|someone) (?:please )?(?:tell|know|remind|give|find))"
)
_HOW_TO = re.compile(r"(?i)\bhow (?:to|(?:do|can|should|would|does) (?:i|we|you|one))\b")
_QUANTITY = re.compile(r"(?i)\bhow (?:many|much|long|old|big|large|far|soon|heavy)\b")
_SENTENCE_BREAK = re.compile(r"[.!?]\s+(?=\w)")


@dataclasses.dataclass(frozen=True)
class Query:
    """A question, analyzed against one index.

    Attributes:
        text: The question, normalized and with its spelling corrected.
        term_idfs: The inverse document frequency of each of its terms.
        word_weights: The importance of each of its words that is not a stop word.
    """

    text: str
    term_idfs: dict[str, float]
    word_weights: dict[str, float]

    @property
    def expects_span(self) -> bool:
        """False for a yes/no or how-to question, which its passage answers."""
        last_sentence = _SENTENCE_BREAK.split(self.text.strip())[-1]
        return not (_YES_NO.match(last_sentence) or _HOW_TO.search(last_sentence))

    @property
    def bm25_scale(self) -> float:
        """The score of a full match. No passage is expected to match all of a long query."""
        return sum(heapq.nlargest(_SHORT_QUERY_TERMS, self.term_idfs.values())) or 1.0

    @property
    def reranker_weight(self) -> float:
        """How far the reranker is trusted, from 0 to 1. It learned from short English queries."""
        letters = list(filter(str.isalpha, self.text))
        if 2 * sum(letter <= _LAST_LATIN_LETTER for letter in letters) < len(letters):
            return 0.0
        return _SHORT_QUERY_TERMS / max(len(self.term_idfs), _SHORT_QUERY_TERMS)

    @property
    def expects_location(self) -> bool:
        return self.text.lstrip().lower().startswith("where ")

    @property
    def expects_quantity(self) -> bool:
        return bool(_QUANTITY.search(self.text))


def analyze_query(question: str, snapshot: Snapshot) -> Query:
    """Corrects the words of `question` that are neither English nor indexed, and weights them."""
    if (word_count := len(question.split())) > MAX_QUESTION_WORDS:
        raise InputError(
            f"The question has {word_count:,} words, and at most {MAX_QUESTION_WORDS:,} "
            "are allowed."
        )
    if len(question) > _MAX_CHARACTERS:
        raise InputError(
            f"The question has {len(question):,} characters, and a search allows at most "
            f"{_MAX_CHARACTERS:,}."
        )
    embedder = load_embedder()

    def is_known(word: str) -> bool:
        return embedder.has_word(word) or all(
            any(shard.count_passages(term) for shard in snapshot.shards)
            for term in analyzer.extract_terms(word)
        )

    text = correct_spelling(
        analyzer.normalize_text(question), is_known, lambda: snapshot.vocabulary
    )
    passage_count = sum(shard.passage_count for shard in snapshot.shards)
    term_idfs = {
        term: compute_idf(
            passage_count, sum(shard.count_passages(term) for shard in snapshot.shards)
        )
        for term in analyzer.extract_terms(text)
    }
    word_weights = {
        word: math.sqrt(max(term_idfs.get(term, 0.0) for term in terms))
        for word in dict.fromkeys(re.findall(r"\w+", text))
        if (terms := analyzer.extract_terms(word))
    }
    return Query(text, term_idfs, word_weights)
