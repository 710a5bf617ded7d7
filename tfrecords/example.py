"""The labelled question that every file format is read into."""

import dataclasses


@dataclasses.dataclass(frozen=True, slots=True)
class Span:
    """An answer: `context[start:end] == text`, counted in code points."""

    text: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.text)


@dataclasses.dataclass(frozen=True, slots=True)
class Example:
    """One question about one context.

    Attributes:
        id: Names the question in predictions. Distinct among the examples of one file.
        question: The question.
        context: The text that may hold the answer.
        answers: The right answers, each a slice of `context`.
        title: The article or document that the context comes from, if known.
        labelled: Whether `answers` can be learnt from. A labelled example without answers is
            unanswerable; an example that is not labelled says nothing about where the answer is.
        unlocated: Right answers that have no place in `context`. They count in evaluation but
            cannot be learnt from, so an example that has no others is not `labelled`.
        probabilities: If a teacher gave `answers`, its probability of each, likeliest first. What
            they lack of 1 is its probability of "no answer". A model learns them all at once.
    """

    id: str
    question: str
    context: str
    answers: tuple[Span, ...] = ()
    title: str = ""
    labelled: bool = True
    unlocated: tuple[str, ...] = ()
    probabilities: tuple[float, ...] = ()

    @property
    def references(self) -> tuple[str, ...]:
        """The text of every right answer, located or not. Of a teacher's, only the likeliest."""
        if self.probabilities:
            return (self.answers[0].text,) if sum(self.probabilities) >= 0.5 else ()
        return tuple(answer.text for answer in self.answers) + self.unlocated

    @property
    def scorable(self) -> bool:
        """Whether a prediction for this question can be judged right or wrong."""
        return self.labelled or bool(self.unlocated)
