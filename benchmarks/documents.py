"""Accuracy, time and memory on whole articles and on documents of 100,000 words and more."""

import itertools
import statistics
import time

from absl import app, flags

from benchmarks.readers import BASELINE, articles, marks, open_reader, peak_megabytes, show, summary
from qa_models.evaluation.metrics import score_each
from tfrecords import read_examples

DEV = flags.DEFINE_string("dev", None, "SQuAD 1.1's dev file.", required=True)
READER = flags.DEFINE_string("reader", "compact", "See benchmarks.readers.open_reader.")
EVERY = flags.DEFINE_integer(
    "every", 10, "Use every nth question; the baseline gets a tenth of those."
)
PARTS = flags.DEFINE_list(
    "parts", ["time", "accuracy", "everything", "baseline"], "What to measure."
)
WORDS = 100_000


def seconds(reader, questions, context) -> float:
    """The median time to answer one question from the raw text."""
    times = []
    for question in questions:
        began = time.perf_counter()
        reader.answer(question, context)
        times.append(time.perf_counter() - began)
    return statistics.median(times)


def main(_: list[str]) -> None:
    everything = read_examples(DEV.value)
    texts = articles(everything)
    examples = everything[:: EVERY.value]
    sizes = itertools.accumulate(len(text.split()) for text in texts.values())
    joined = list(texts)[: 1 + sum(size < WORDS for size in sizes)]
    document = "\n\n".join(texts[title] for title in joined)
    asked = [example for example in examples if example.title in joined]
    questions = [example.question for example in asked[::25]]
    reader = open_reader(READER.value)
    reader.warm_up()

    if "time" in PARTS.value:
        words, taken = len(document.split()), seconds(reader, questions, document)
        show(words=words, seconds=taken, peak_megabytes=peak_megabytes())
        longer = seconds(reader, questions[:5], "\n\n".join([document] * 10))
        show(
            words=10 * words, seconds=longer, growth=longer / taken, peak_megabytes=peak_megabytes()
        )

    def whole(some):
        return [texts[example.title] for example in some]

    if "accuracy" in PARTS.value:
        show(context="paragraph", **summary(marks(reader, examples)))
        rows = marks(reader, examples, whole(examples))
        show(context="article", **summary(rows))
        inside = [row for row, e in zip(rows, examples, strict=True) if e.title in joined]
        show(context="article, for the questions of the long document", **summary(inside))
        prepared = reader.prepare([document])
        found = [reader.search(example.question, prepared)[0].text for example in asked]
        show(context="long document", **summary([(*pair, 0) for pair in score_each(asked, found)]))

    if "everything" in PARTS.value:
        budget, reader.read_words = reader.read_words, None
        show(
            context="article, every word read", **summary(marks(reader, examples, whole(examples)))
        )
        reader.read_words = budget

    if "baseline" in PARTS.value:
        baseline, few = open_reader(BASELINE), examples[::10]
        for name, one in ((READER.value, reader), (BASELINE, baseline)):
            show(reader=name, context="paragraph", **summary(marks(one, few)))
            show(reader=name, context="article", **summary(marks(one, few, whole(few))))
        theirs, ours = (
            seconds(baseline, questions[:1], document),
            seconds(reader, questions, document),
        )
        show(context="long document", baseline_seconds=theirs, seconds=ours, ratio=theirs / ours)


if __name__ == "__main__":
    app.run(main)
