"""`search` over a labelled file's texts as a folder: F1, or peak memory over many searches."""

import random
import time

from absl import app, flags

from benchmarks.readers import open_reader, peak_megabytes, show, summary
from qa_models.evaluation.metrics import score_each
from tfrecords import read_examples

INPUT = flags.DEFINE_string("input", None, "A labelled file.", required=True)
READERS = flags.DEFINE_list("readers", ["accurate"], "See benchmarks.readers.open_reader.")
EVERY = flags.DEFINE_integer("every", 1, "Use every nth question.")
SEARCHES = flags.DEFINE_integer("searches", 0, "Instead of F1, peak memory over so many searches.")


def main(_: list[str]) -> None:
    examples = read_examples(INPUT.value)
    texts = list(dict.fromkeys(example.context for example in examples))
    asked, chance = examples[:: EVERY.value], random.Random(0)
    for name in READERS.value:
        reader = open_reader(name)
        for number in range(1, SEARCHES.value + 1):
            example, count = chance.choice(asked), int(2 ** chance.uniform(0, 8)) - 1
            reader.search(example.question, [example.context, *chance.choices(texts, k=count)])
            if number % max(SEARCHES.value // 4, 1) == 0:
                show(reader=name, searches=number, peak_megabytes=peak_megabytes())
        if not SEARCHES.value:
            reader.warm_up()
            folder, began = reader.prepare(texts), time.perf_counter()
            found = [reader.search(example.question, folder)[0].text for example in asked]
            seconds = (time.perf_counter() - began) / len(asked)
            rows = [(*pair, 0) for pair in score_each(asked, found)]
            show(reader=name, documents=len(texts), **summary(rows), seconds=seconds)


if __name__ == "__main__":
    app.run(main)
