"""Adds near misses and constructed texts to the labelled questions, and writes them as records.

Crops, negatives and changes of case are left to `qa-models train`.

`OUTPUT/train` is for training, and so is `OUTPUT/real`, which has only SQuAD's own questions.
`OUTPUT/held_out` has SQuAD's held-out articles as they are, and `OUTPUT/mixed` has those with near
misses, held-out prose and constructed texts, to calibrate on.
"""

import random
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from absl import app, flags

from qa_models.documents import sentence_spans
from recipes.data import constructed, near_misses, parts
from recipes.data.parts import Row
from recipes.data.phrases import Phrases
from recipes.data.wordnet import read_wordnet
from tfrecords import Example, Span, records
from tfrecords.splits import is_held_out

LABELLED = flags.DEFINE_string("labelled", None, "What recipes.data.label wrote.", required=True)
WORDNET = flags.DEFINE_string("wordnet", "/usr/share/wordnet", "WordNet 3.0's database files.")
OUTPUT = flags.DEFINE_string("output", None, "The folder to write.", required=True)
VIEWS = flags.DEFINE_float("views", 1, "How often an answerable written question is varied.")
SEED = flags.DEFINE_integer("seed", 0, "For every choice.")

GOLD_SHARE = 0.4  # Of a real question's target; the rest is the teacher's.
REAL_VIEWS, UNANSWERABLE_VIEWS = 1.3, 0.45  # As multiples of --views.
LENGTH_BONUS = 0.5  # Outside Wikipedia people want longer answers than SQuAD taught the teacher.
NEAR_MISS_ANSWERABLE = 0.1
# For each view of an answerable question, the chance of one more example of each kind.
MISASKED, MISPLACED, CONSTRUCTED = 0.11, 0.05, 0.16
TWINNED, PARAPHRASED = 0.13, 0.1  # Shares of the views.

Answers = list[tuple[int, int, float]]


class Draft(NamedTuple):
    """An example whose answers are `(start, end, probability)`."""

    question: str
    text: str
    answers: Answers

    def cut(self, start: int, end: int) -> "Draft":
        """Only `text[start:end]`. The answers that are left keep the chance that there is one."""
        kept = [(a - start, b - start, p) for a, b, p in self.answers if start <= a and b <= end]
        total = sum(p for *_, p in self.answers)
        return Draft(self.question, self.text[start:end], _scaled(kept, total))

    def insert(self, at: int, text: str) -> "Draft":
        moved = [
            (a + len(text), b + len(text), p) if a >= at else (a, b, p)
            for a, b, p in self.answers
            if not a < at < b
        ]
        return Draft(self.question, self.text[:at] + text + self.text[at:], moved)

    def example(self, number: int, title: str) -> Example:
        spans = tuple(Span(self.text[start:end], start) for start, end, _ in self.answers)
        probabilities = tuple(p for *_, p in self.answers)
        return Example(
            str(number), self.question, self.text, spans, title, probabilities=probabilities
        )


def _scaled(answers: Answers, total: float) -> Answers:
    scale = total / max(sum(p for *_, p in answers), 1e-9)
    return [(start, end, p * scale) for start, end, p in answers]


def target(row: Row, one: Row) -> Draft:
    """A question about its whole passage, with the probabilities to learn."""
    text, answerable = row["text"], one["answerable"]
    bonus = 0 if row["source"] in ("squad", "wikipedia") else LENGTH_BONUS
    answers = [(a, b, p * len(text[a:b].split()) ** bonus) for a, b, p in one["answers"]]
    answers = [(a, b, p) for a, b, p in answers if text[a:b].isprintable() and text[a:b].strip()]
    if "gold" in one:
        answers, answerable = [(*one["gold"], GOLD_SHARE), *_scaled(answers, 1 - GOLD_SHARE)], 1
    answers = sorted(answers, key=lambda answer: -answer[2]) if answerable >= 0.02 else []
    return Draft(one["question"], text, _scaled(answers[:6], answerable))


def views(row: Row, one: Row, others: Sequence[Row], phrases: Phrases) -> Iterator[Draft]:
    """One view of a question, and at times the near misses that come of it."""
    chance, whole = phrases.chance, target(row, one)
    if one["answerable"] < 0.5 and "gold" not in one:  # The rest of the passage may hold an answer.
        yield whole if chance.random() < 0.3 else whole.cut(*one["read"])
        return
    if not whole.answers:
        return
    start, end, _ = whole.answers[0]
    held = [span for span in row["sentences"] if span[0] < end and start < span[1]]
    own = (min(held[0][0], start), max(held[-1][1], end))
    answer, sentence = whole.text[start:end], whole.text[slice(*own)]
    draft = whole
    twin = near_misses.twin(whole.question, sentence, answer, phrases)
    if twin and chance.random() < TWINNED:
        low, high = one["read"]  # Near the answer, so that a crop may keep it.
        at = chance.choice([a for a, _ in row["sentences"] if low <= a < high] + [high])
        draft = whole.insert(at, f" {twin}" if at == high else f"{twin} ")
    if chance.random() < PARAPHRASED:
        draft = draft._replace(question=near_misses.paraphrase(draft.question, phrases))
    yield draft

    if chance.random() < MISASKED and (
        asked := near_misses.misask(whole.question, sentence, whole.text, phrases)
    ):
        yield Draft(asked, whole.text, _scaled(whole.answers, NEAR_MISS_ANSWERABLE))
    if chance.random() < MISPLACED:
        other = chance.choice(others)["text"]
        scrap = " ".join(other.split()[: chance.randint(3, 14)]).rstrip(".,") + "."
        rest = whole.text[: own[0]] + whole.text[own[1] :]
        text = chance.choice([scrap, rest, rest, twin or scrap])
        if answer not in text and any(map(str.isalnum, text)):
            yield Draft(whole.question, text, [])


def made_up(phrases: Phrases, others: Sequence[Row]) -> Draft:
    """A constructed text, at times beside a little prose."""
    chance = phrases.chance
    [maker] = chance.choices(list(constructed.MAKERS), list(constructed.MAKERS.values()))
    question, text = maker(phrases)
    if chance.random() < 0.35:
        other = chance.choice(others)
        prose = other["text"][slice(*chance.choice(other["sentences"]))]
        text = "\n\n".join([prose, text][:: chance.choice([1, -1])])
    start, end = text.find(constructed.OPEN), text.find(constructed.CLOSE) - 1
    text = text.replace(constructed.OPEN, "").replace(constructed.CLOSE, "")
    return Draft(question, text, [(start, end, 1.0)] if start >= 0 else [])


def training(rows: Sequence[Row], phrases: Phrases) -> Iterator[tuple[Draft, str]]:
    """Drafts with their titles. A constructed one has none."""
    chance = phrases.chance
    for row in rows:
        for one in row["questions"]:
            is_answerable = "gold" in one or one["answerable"] >= 0.5
            share = REAL_VIEWS if "gold" in one else 1 if is_answerable else UNANSWERABLE_VIEWS
            share = 0.6 if one.get("spoilt") else share
            for _ in range(int(share * VIEWS.value + chance.random())):
                yield from ((draft, row["title"]) for draft in views(row, one, rows, phrases))
                if is_answerable and chance.random() < CONSTRUCTED:
                    yield made_up(phrases, rows), ""


def main(_: list[str]) -> None:
    rows = [
        row for path in sorted(Path(LABELLED.value).glob("*.jsonl")) for row in parts.read(path)
    ]
    rows = [row | {"sentences": sentence_spans(row["text"])} for row in rows if row["questions"]]
    held = [row for row in rows if is_held_out(row["title"])]
    rows = [row for row in rows if not is_held_out(row["title"])]
    real = [(row, one) for row in rows for one in row["questions"] if "gold" in one]
    pairs = ((one["question"], row["text"][slice(*one["gold"])]) for row, one in real)
    chance, folder = random.Random(SEED.value), Path(OUTPUT.value)
    phrases = Phrases(
        pairs, (row["text"] for row in rows), read_wordnet(Path(WORDNET.value)), chance
    )

    asked = [(row, one) for row in held for one in row["questions"]]
    gold = [
        Example(str(n), one["question"], row["text"], (Span(row["text"][a:b], a),), row["title"])
        for n, (row, one) in enumerate(asked)
        for a, b in ([one["gold"]] if "gold" in one else [])
    ]
    records.write(gold, folder / "held_out")
    mixed = [
        target(row, one).cut(*one["read"]).example(number, row["source"])
        for number, (row, one) in enumerate(asked)
        if "gold" not in one
    ]
    mixed += [made_up(phrases, held).example(-number, "constructed") for number in range(1, 400)]
    records.write(gold + mixed, folder / "mixed")
    plain = (target(row, one).example(n, row["title"]) for n, (row, one) in enumerate(real))
    records.write(plain, folder / "real")
    drafts = enumerate(training(rows, phrases))
    examples = (draft.example(n, title) for n, (draft, title) in drafts)
    print(f"{records.write(examples, folder / 'train')} examples in {folder / 'train'}")


if __name__ == "__main__":
    app.run(main)
