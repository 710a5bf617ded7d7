"""Exact match and F1, as the official SQuAD 1.1 and 2.0 scorers define them."""

import re
import string
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

from qa_models.errors import InputError
from tfrecords import Example

_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


def normalise(text: str) -> list[str]:
    """The words that are compared: lower case, without ASCII punctuation or English articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION)).split()


def exact_match(prediction: str, references: Sequence[str]) -> bool:
    """Whether the prediction has the words of any reference. With none, only "" is right."""
    words = normalise(prediction)
    return any(words == normalise(reference) for reference in references or [""])


def f1(prediction: str, references: Sequence[str]) -> float:
    """The best overlap of words with any reference, from 0 to 1. With none, only "" is right."""
    words = Counter(normalise(prediction))
    if not references:
        return float(not words)
    return max(_overlap(words, Counter(normalise(reference))) for reference in references)


def _overlap(predicted: Counter[str], reference: Counter[str]) -> float:
    shared = (predicted & reference).total()
    return 2 * shared / (predicted.total() + reference.total()) if shared else 0.0


def require_scorable(examples: Sequence[Example]) -> None:
    """Refuses questions without labels: leaving them out would change the score unseen."""
    unlabelled = [example.id for example in examples if not example.scorable]
    if unlabelled:
        raise InputError(
            f"Cannot score: {len(unlabelled)} of {len(examples)} questions have no labelled "
            f"answer (the first has id {unlabelled[0]!r}). Label them or remove them."
        )


def score_each(
    examples: Sequence[Example], predictions: Sequence[str | None]
) -> list[tuple[bool, float]]:
    """Exact match and F1 for each example. A missing prediction (`None`) is wrong.

    If any question is unanswerable, the rules are SQuAD 2.0's, which ignore a reference that
    has no words left after `normalise`. SQuAD 1.1's keep it.
    """
    require_scorable(examples)
    version_2 = not all(example.references for example in examples)
    scores = []
    for example, prediction in zip(examples, predictions, strict=True):
        references = [text for text in example.references if not version_2 or normalise(text)]
        if prediction is None:
            scores.append((False, 0.0))
        else:
            scores.append((exact_match(prediction, references), f1(prediction, references)))
    return scores


def evaluate(examples: Sequence[Example], predictions: Mapping[str, str]) -> dict[str, float]:
    """Scores `{id: answer}` predictions, where "" means "no answer".

    Returns:
        `exact_match` and `f1` as unrounded percentages of all `total` questions; `missing`, the
        questions without a prediction, which count as wrong; and `extra`, the predictions
        without a question. If any question is unanswerable, also the first three for each kind
        of question, prefixed `has_answer_` and `no_answer_`.
    """
    if not examples:
        raise InputError("Cannot score: there are no questions.")
    ids = Counter(example.id for example in examples)
    [(commonest, count)] = ids.most_common(1)
    if count > 1:
        raise InputError(f"Cannot score by id: {count} questions have the id {commonest!r}.")
    scores = score_each(examples, [predictions.get(example.id) for example in examples])
    result = _summarise(scores)
    result["missing"] = len(ids.keys() - predictions.keys())
    result["extra"] = len(predictions.keys() - ids.keys())
    if not all(example.references for example in examples):
        for prefix, answerable in (("has_answer_", True), ("no_answer_", False)):
            part = [
                score
                for example, score in zip(examples, scores, strict=True)
                if bool(example.references) == answerable
            ]
            if part:
                result |= {prefix + name: value for name, value in _summarise(part).items()}
    return result


def _summarise(scores: Sequence[tuple[bool, float]]) -> dict[str, float]:
    exact, overlap = zip(*scores, strict=True)
    return {"exact_match": 100 * fmean(exact), "f1": 100 * fmean(overlap), "total": len(scores)}
