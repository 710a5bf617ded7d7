"""Judges a span from its reader's score and from the relevance of its passage."""

import math
import re

from qa_models.inference.answer import Answer
from qa_models.retrieval.passage import Passage
from qa_models.retrieval.query import Query
from qa_models.retrieval.reranking import RankedPassage
from qa_models.retrieval.weights import Features

_MIN_PROBABILITY = 1e-4
_QUANTITY = re.compile(
    r"(?i)\d|\b(?:an?|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty"
    r"|hundred|thousand|\w+illion|dozen|half|once|twice|no|none|zero|unlimited|free|until|forever"
    r"|indefinitely|(?:second|minute|hour|day|week|month|year)s?)\b"
)
_PROHIBITION = re.compile(
    r"(?i)\b(?:not|never|cannot|forbid\w*|prohibit\w*|banned|disallow\w*|exclu\w+|except\w*"
    r"|ineligible|unacceptable|restrict\w*)\b|n['’]t\b"
)


def compute_span_features(query: Query, ranked: RankedPassage, span: Answer) -> Features:
    """Returns the inputs of `SearchWeights.span`."""
    passage = ranked.candidate.passage
    probability = min(max(span.score, _MIN_PROBABILITY), 1 - _MIN_PROBABILITY)
    return {
        "reader_logit": math.log(probability / (1 - probability)),
        "relevance_logit": ranked.relevance_logit,
        "is_heading": passage.blocks[passage.find_block_index(span.start)].kind == "heading",
        "expects_span": query.expects_span,
    }


def is_misleading(query: Query, passage: Passage, span: Answer) -> bool:
    """Whether a span would mislead if it were shown as the answer, whatever its score.

    That holds for a span without a quantity when one is expected, and for an item of a list of
    prohibitions when the question asks about no prohibition.
    """
    if query.expects_quantity and not _QUANTITY.search(span.text):
        return True
    block_index = passage.find_block_index(span.start)
    if passage.blocks[block_index].kind != "list" or _PROHIBITION.search(query.text):
        return False
    while block_index and passage.blocks[block_index].kind == "list":
        block_index -= 1
    if passage.blocks[block_index].kind == "list":
        return False
    lead_in = re.split(r"[.!?]\s+(?=\w)", passage.get_block_text(block_index))[-1]
    return bool(_PROHIBITION.search(lead_in))
